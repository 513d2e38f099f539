package revisions_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// An installer runs helm against an API server on which no pod runs.
type installer struct {
	*harness.APIServer
	t *testing.T
}

func (i installer) run(program, args string) error {
	_, err := harness.Command{
		Path: harness.Program(i.t, program), Args: append(strings.Fields(args), "--kubeconfig="+i.Kubeconfig), Dir: harness.Root(i.t),
	}.Output(i.t.Context())
	return err
}

func (i installer) kubectl(args string) {
	i.t.Helper()
	harness.Must(i.t, i.run("kubectl", args))
}

func (i installer) tryHelm(release, set string) error {
	return i.run("helm", "upgrade --install --reuse-values -n "+system+" "+release+" "+chart+" --set=crds.install=false "+set)
}

func (i installer) helm(release, set string) {
	i.t.Helper()
	harness.Must(i.t, i.tryHelm(release, set))
	i.kubectl("delete validatingwebhookconfiguration --all") // nothing would answer them
}

func (i installer) refuse(release, set, want string) {
	i.t.Helper()
	if err := i.tryHelm(release, set+" --dry-run=server"); err == nil || !strings.Contains(err.Error(), want) {
		i.t.Errorf("%s %s: want an error with %q, got %v", release, set, want, err)
	}
}

// Each step starts from what those before it left.
func TestWhatTheChartRefuses(t *testing.T) {
	server := harness.StartAPIServer(t, harness.APIServerOptions{})
	server.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+system+"}}")
	installer{server, t}.helm("fairway", "--set=revisionTags={prod,test}")
	for _, step := range []struct {
		name string
		run  func(installer)
	}{
		{"a new revision for a release", installer.refuseRenaming},
		{"a root of its own", installer.refuseAnotherRoot},
		{"giving up a name that is in use", installer.refuseStranding},
		{"another Fairway's tag", installer.refuseSharedTags},
		{"a running istiod's name", installer.refuseIstiodsNames},
		{"an upgrade of the last release that drops config", installer.refuseDroppingConfig},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(installer{server, t}) }) {
			return
		}
	}
}

func (i installer) refuseRenaming() {
	i.refuse("fairway", "--set=revision=other", "cannot change its revision")

	const sibling = `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: sibling,
  annotations: {meta.helm.sh/release-name: fairway, meta.helm.sh/release-namespace: ` + system + `}}}`
	i.Apply(i.t, "", sibling)
	harness.Must(i.t, i.tryHelm("fairway", "--dry-run=server"))
	i.Delete(i.t, "", sibling)
}

func (i installer) refuseAnotherRoot() {
	const root = "{apiVersion: v1, kind: ConfigMap, metadata: {name: istio-ca-root-cert}, data: {root-cert.pem: %s}}"
	const ca = "{apiVersion: v1, kind: Secret, metadata: {name: istio-ca-secret}, stringData: {ca-cert.pem: %s}}"
	const elsewhere = "--set=revision=other -n default"
	shared, other := strings.Repeat("A", 64), strings.Repeat("B", 64) // the chart reads a certificate's first line
	i.Apply(i.t, system, fmt.Sprintf(root, shared)+"\n---\n"+fmt.Sprintf(ca, shared))
	i.refuse("other", elsewhere, "would have a root of its own")
	i.Apply(i.t, "default", fmt.Sprintf(ca, other))
	i.refuse("other", elsewhere, "would have a root of its own")
	i.Apply(i.t, "default", fmt.Sprintf(ca, shared))
	harness.Must(i.t, i.tryHelm("other", elsewhere+" --dry-run=server"))
}

const nightly = `
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "@daily"
  jobTemplate: {spec: {template: {metadata: {labels: {istio.io/rev: test}}, spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}`

const report = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: report}
spec:
  selector: {matchLabels: {app: report}}
  template: {metadata: {labels: {app: report, sidecar.istio.io/inject: "true"}}, spec: {containers: [{name: app, image: app}]}}`

func (i installer) refuseStranding() {
	i.Apply(i.t, "default", nightly+"\n---"+report)
	i.refuse("fairway", "--set=revisionTags={prod}", `CronJob default/nightly is labelled for "test"`)
	i.Delete(i.t, "default", nightly)
	i.refuse("fairway", "--set=controlPlane.enabled=false", `Deployment default/report is labelled for "default"`)
	i.kubectl("label namespace default istio.io/rev=test")
	i.refuse("fairway", "--set=revisionTags={prod}", `namespace default is labelled for "test"`)
	i.kubectl("label namespace default istio-injection=disabled")
	harness.Must(i.t, i.tryHelm("fairway", "--set=controlPlane.enabled=false --dry-run=server"))
}

func (i installer) refuseSharedTags() {
	i.refuse("next", "--set=revision=next,revisionTags={prod}", "add --set takeTagsFrom=default")
	i.helm("next", "--set=revision=next,revisionTags={prod},takeTagsFrom=default")
	harness.Must(i.t, i.tryHelm("next", "--dry-run=server"))
	harness.Must(i.t, i.tryHelm("fairway", "--dry-run=server"))
	i.helm("fairway", "--set=revisionTags={test}")
	i.refuse("next", "--set=revisionTags={prod,test}", "takeTagsFrom=default is left from an earlier move")
	i.refuse("fairway", "--set=revisionTags={prod,test}", "add --set takeTagsFrom=next")
}

const runningIstiod = `
{apiVersion: v1, kind: Service, metadata: {name: istiod}, spec: {selector: {app: istiod}, ports: [{port: 443}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: istiod}}
---
{apiVersion: v1, kind: Pod, metadata: {name: istiod, labels: {app: istiod}}, spec: {serviceAccountName: istiod, containers: [{name: discovery, image: pilot}]}}`

func (i installer) refuseIstiodsNames() {
	webhook, err := os.ReadFile("testdata/istiod-injector.yaml")
	harness.Must(i.t, err)
	i.Apply(i.t, system, runningIstiod)
	i.Apply(i.t, "", strings.NewReplacer("default", "1-24", "enabled", "never").Replace(string(webhook)))
	const take = "--set=revisionTags={prod,1-24}"
	i.refuse("other", "--set=revision=1-24", "--set revision=NAME")
	i.refuse("next", take, "stop it and add --set takeTagsFrom=1-24")
	i.refuse("next", take+",takeTagsFrom=1-24", "That istiod still has pods")
	i.kubectl("delete -n " + system + " pod/istiod")
	harness.Must(i.t, i.tryHelm("next", take+",takeTagsFrom=1-24 --dry-run=server"))
}

// A webhook configuration without the label and the annotation is what release 0.1.0 left.
func (i installer) refuseDroppingConfig() {
	i.kubectl("delete mutatingwebhookconfiguration fairway-next istio-sidecar-injector")
	i.kubectl("label mutatingwebhookconfiguration fairway istio.io/rev-")
	i.kubectl("annotate mutatingwebhookconfiguration fairway fairway.io/revision-tags-")
	for _, o := range []struct{ group, kind, spec string }{
		{"security", "AuthorizationPolicy", "{}"},
		{"security", "PeerAuthentication", "{}"},
		{"networking", "Sidecar", "{}"},
		{"networking", "VirtualService", "{hosts: [db.test]}"},
		{"networking", "DestinationRule", "{host: db.test}"},
		{"networking", "ServiceEntry", "{hosts: [db.test]}"},
		{"networking", "WorkloadEntry", "{address: 192.0.2.1}"},
	} {
		object := fmt.Sprintf("{apiVersion: %s.istio.io/v1, kind: %s, metadata: {name: old, labels: {istio.io/rev: 1-24}}, spec: %s}", o.group, o.kind, o.spec)
		i.Apply(i.t, "default", object)
		i.refuse("fairway", "", o.kind+" default/old has the label istio.io/rev=1-24")
		i.Delete(i.t, "default", object)
	}
	harness.Must(i.t, i.tryHelm("fairway", "--dry-run=server"))

	// That release also injects a pod that asks for it, whatever revision the labels name.
	i.kubectl("label namespace default istio-injection- istio.io/rev=1-20 --overwrite")
	i.refuse("fairway", "", `Deployment default/report is labelled for "1-20"`)
	i.Delete(i.t, "default", report)
	harness.Must(i.t, i.tryHelm("fairway", "--dry-run=server"))
	i.kubectl(`patch mutatingwebhookconfiguration fairway -p {"webhooks":[{"name":"pod.inject.fairway.svc","namespaceSelector":null}]}`)
	i.refuse("other", "--set=revision=other", "upgrade it in place first")
}
