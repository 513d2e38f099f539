package migrate_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// beforeTheMove is what check must find in workloads.yaml beside the istiod of istio.yaml.
var beforeTheMove = []string{
	"security: mesh-config `outboundTrafficPolicy` in istio",
	"security: mesh-config `trustDomain` in istio",
	"security: mesh-config-unsupported `meshMTLS` in istio",
	"security: environment `PILOT_SCOPE_GATEWAY_TO_NAMESPACE=true` in istiod",
	"security: injected-by-istiod in billing",
	"security: no-injector in forgotten",
	"security: pod-setting in cart",
	"security: istio-proxy in istio-ingressgateway",
	"security: labelled-object `istio.io/rev` in no-reports",
	"security: unknown-kind in cart",
	"mesh-config `defaultConfig` in istio",
	"setting in istiod",
	"setting in istiod",
	"ingress in old",
	"injection-template `vault` in istio-sidecar-injector",
	"capture-default `global.proxy.excludeOutboundPorts` in istio-sidecar-injector",
	"default-labels in shop",
	"default-labels in report",
	"pod-refused in invoices",
	"ambient-without-ztunnel in media",
	"gateway in door",
}

// afterTheMove is what neither the values nor the steps settle, and that does not go with istiod.
var afterTheMove = []string{"security: no-injector in forgotten", "security: istio-proxy in istio-ingressgateway", "security: unknown-kind in cart"}

// Each step starts from what those before it left.
func TestMovingACluster(t *testing.T) {
	u := startCluster(t, harness.APIServerOptions{Audit: true})
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"without an istiod there is nothing to move", u.findNothing},
		{"check finds how istiod is set up", u.findSetup},
		{"files are judged as if they were applied", u.judgeFiles},
		{"migrate prints values and steps", u.printPlan},
		{"reading is enough, and all that they do", u.onlyRead},
		{"what is hidden is named", u.nameGaps},
		{"several istiods need a choice", u.chooseIstiod},
		{"the printed steps settle what they promise", u.move},
		{"a webhook that is left behind is found", u.findLeftover},
		{"a template that was edited in place is found", u.findEditedTemplate},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (u user) findNothing(t *testing.T) {
	u.expect(t, "fairway check --failOnWarnings", 0, "Found no istiod")
	u.expect(t, "fairway migrate", 3, "no istiod was found")
	u.expect(t, "fairway migrate -o xml", 2, "text, values or json")
}

func (u user) findSetup(t *testing.T) {
	u.applyWorkloads(t)
	u.applyFile(t, "istio.yaml")
	u.check(t, 1).wantSetup(t, beforeTheMove)
	first, _, _ := strings.Cut(u.expect(t, "fairway check", 1, "differ from istiod in security"), "\nDifferences from istiod\n")
	golden.Compare(t, "testdata/check.txt", first)

	const addon = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: addon}
spec:
  selector: {matchLabels: {app: addon}}
  template: {metadata: {labels: {app: addon, sidecar.istio.io/inject: "true"}}, spec: {containers: [{name: app, image: addon}]}}`
	u.Apply(t, system, addon)
	u.expect(t, "fairway check", 1, "[own-namespace, security]")
	u.Delete(t, system, addon)

	same := harness.WriteFile(t, "mesh.yaml", "trust_domain: corp.example\noutboundTrafficPolicy: {}")
	if found := u.check(t, 1, "--meshConfig", same).setup(); slices.Contains(found, beforeTheMove[0]) || slices.Contains(found, beforeTheMove[1]) {
		t.Errorf("with the same settings in other words, it finds %q", found)
	}
}

func (u user) judgeFiles(t *testing.T) {
	files := harness.WriteFile(t, "objects.yaml", `
{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: no-reports, namespace: shop}, spec: {}}
---
{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: new, namespace: shop, labels: {istio.io/rev: typo}}, spec: {}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: planned, labels: {istio.io/rev: typo}}}`)
	found := u.check(t, 1, "--kubeconfig", u.kubeconfig, "-f", files).setup()
	const labelled = "security: labelled-object `istio.io/rev` in "
	if !slices.Contains(found, labelled+"new") || slices.Contains(found, labelled+"no-reports") || !slices.Contains(found, "security: no-injector in planned") {
		t.Errorf("found %q", found)
	}

	u.expect(t, "fairway check --failOnWarnings -f "+files, 1, "AuthorizationPolicy shop/new", "revision default does not answer to this name")
	u.expect(t, "fairway check --failOnWarnings --revision typo -f "+files, 0)
	invalid := harness.WriteFile(t, "invalid.yaml",
		`{apiVersion: security.istio.io/v1, kind: PeerAuthentication, metadata: {name: strict, labels: {istio.io/rev: typo}}, spec: {mtls: {mode: STRICTT}}}`)
	u.expect(t, "fairway check -f "+invalid, 1, "STRICTT")
}

func (u user) findEditedTemplate(t *testing.T) {
	const edited = "injection-template `kubectl patch` in istio-sidecar-injector"
	u.expect(t, "fairway check", 1, "Whether the stock injection templates of istiod default in istio-system have been edited")
	u.expect(t, `kubectl patch -n istio-system configmap/istio-sidecar-injector -p '{"metadata": {"labels": {"team": "mesh"}}}'`, 0)
	if found := u.check(t, 1).setup(); slices.Contains(found, edited) {
		t.Errorf("after a change of its labels, found %q", found)
	}
	u.expect(t, `kubectl patch -n istio-system configmap/istio-sidecar-injector -p '{"data": {"config": "templates: {sidecar: mine}"}}'`, 0)
	if found := u.check(t, 1).setup(); !slices.Contains(found, edited) {
		t.Errorf("found %q", found)
	}
}

func (u user) printPlan(t *testing.T) {
	golden.Compare(t, "testdata/migrate.txt", u.expect(t, "fairway migrate", 0))
	u.expect(t, "fairway migrate -o values | helm template fairway manifests/fairway -n istio-system -f -", 0,
		"trustDomain: corp.example", "mode: REGISTRY_ONLY", "enableTracing: false", "sampling: 10", "--clusterID=east", "--revision=fairway",
		"--sidecarDNSCapture=false", "--cniBinDir=/usr/lib/cni", "--ambient=false")
	for _, s := range u.steps(t, "--kubeconfig", u.kubeconfig) {
		for _, line := range s.Commands {
			if !strings.Contains(line, "--kubeconfig="+u.kubeconfig) {
				t.Errorf("this may act on another cluster: %s", line)
			}
		}
	}
}

const meshGroups = `{apiGroups: [networking.istio.io, security.istio.io, telemetry.istio.io, extensions.istio.io, gateway.networking.k8s.io], resources: ["*"], verbs: [list]}`

// The reader has the role of docs/migrating.md: no port forwarding, no Secrets and no CRDs.
func (u user) onlyRead(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs/migrating.md"))
	harness.Must(t, err)
	_, rules, _ := strings.Cut(string(page), "\nrules:\n")
	rules, _, _ = strings.Cut(rules, "\n```")
	reader := u.with(t, "reader", "["+strings.ReplaceAll(strings.TrimPrefix(rules, "- "), "\n- ", ", ")+"]")
	reader.expect(t, "kubectl auth can-i create pods --subresource=portforward -n istio-system", 1)
	reader.check(t, 1).wantSetup(t, beforeTheMove)
	reader.expect(t, "fairway migrate", 0, "trustDomain: corp.example", "Remote clusters, if there are any")

	requests := 0
	for _, event := range u.AuditLog(t) {
		if event.UserAgent == "fairway" {
			if requests++; !slices.Contains([]string{"get", "list", "watch"}, event.Verb) || event.ObjectRef.Subresource != "" {
				t.Errorf("it asked to %s %s", event.Verb, event.RequestURI)
			}
		}
	}
	if requests == 0 {
		t.Error("the audit log has no request of Fairway's")
	}
}

func (u user) nameGaps(t *testing.T) {
	const least = `{apiGroups: [""], resources: [namespaces, services], verbs: [get, list, watch]}`
	blind := u.with(t, "blind", "["+least+"]")
	out := blind.expect(t, "fairway check", 3, "could not be looked at", "the answer is incomplete", "Deployments, and so", "Injection webhooks", "Pods, and so",
		"Nodes, and so", "DaemonSets, and so", "authorizationpolicies.security.istio.io", "quarantines.security.istio.io", "is forbidden")
	if strings.Contains(out, "Found no istiod\n") {
		t.Errorf("it cannot know that:\n%s", out)
	}

	// istiod's ConfigMap alone gives away the settings that matter most.
	configMaps := u.with(t, "configmaps", "["+least+`, {apiGroups: [""], resources: [configmaps], verbs: [get, list]}]`)
	configMaps.expect(t, "fairway check", 1, "corp.example", "REGISTRY_ONLY", "The flags and the environment of istiod default")
	configMaps.expect(t, "fairway migrate", 3, "trustDomain: corp.example", "Could not look at")

	noConfigMaps := u.with(t, "deployments", "["+least+", "+meshGroups+`, {apiGroups: [apps], resources: ["*"], verbs: [list]}]`)
	noConfigMaps.expect(t, "fairway check", 1, "The mesh config of istiod default in istio-system")
	if out := noConfigMaps.expect(t, "fairway migrate -o values", 3, "any values would open the mesh"); out != "" {
		t.Errorf("it printed values:\n%s", out)
	}
}

func (u user) chooseIstiod(t *testing.T) {
	const canary = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: istio-canary}, data: {mesh: "trustDomain: canary.example"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod-canary}
spec:
  selector: {matchLabels: {app: istiod}}
  template:
    metadata: {labels: {app: istiod, istio.io/rev: canary}}
    spec: {containers: [{name: discovery, image: pilot, args: [discovery, --domain=corp.local]}]}`
	u.Apply(t, "elsewhere", canary)
	defer u.Delete(t, "elsewhere", canary)
	u.expect(t, "fairway check", 1, "istiod in elsewhere, revision canary", "canary.example", "corp.example")
	u.expect(t, "fairway migrate", 2, "elsewhere/canary, istio-system/default")
	u.expect(t, "fairway migrate --from canary", 0, "clusterDomain: corp.local", "rootNamespace: istio-system", "manifests/fairway -n elsewhere")
	u.expect(t, "fairway migrate --from stable -o values", 0, "corp.example")
	u.expect(t, "fairway migrate --from stable --revision canary", 2, "choose another name")
	u.expect(t, "fairway migrate --from stable --revision Not_A_Name", 2, "--revision")
}

func (u user) move(t *testing.T) {
	steps := u.steps(t)
	u.follow(t, steps[0])
	found := strings.Join(u.check(t, 1).setup(), "\n") + "\n"
	for _, settled := range []string{"mesh-config `", "\nsetting in", "default-labels", "double-injection", "ambient-without-ztunnel"} {
		if strings.Contains(found, settled) {
			t.Errorf("with the values installed, there is still %q:\n%s", settled, found)
		}
	}
	if !strings.Contains(found, "security: injected-by-istiod in shop") {
		t.Errorf("shop has yet to move:\n%s", found)
	}

	removal := slices.IndexFunc(steps, func(s step) bool { return s.Title == "Stop istiod" })
	u.follow(t, steps[1:removal]...)
	if found := strings.Join(u.check(t, 1).setup(), "\n"); !strings.Contains(found, "not-restarted in cart") || strings.Contains(found, "injected-by-istiod") {
		t.Errorf("with all relabelled and one old pod left:\n%s", found)
	}
	u.expect(t, "kubectl delete pods --all -n shop", 0) // as the rollout would
	if left := u.steps(t); slices.ContainsFunc(left, func(s step) bool {
		return strings.HasPrefix(s.Title, "Move the") || strings.Contains(s.Title, "Install")
	}) {
		t.Errorf("it repeats steps that are done: %v", left)
	}
	u.follow(t, steps[removal:removal+2]...)
	u.expect(t, "kubectl get -n istio-system deployment/istiod && kubectl get mutatingwebhookconfiguration -o yaml", 0, "revision-tags: default,stable")
	u.follow(t, steps[removal+2:]...)
	after := u.check(t, 1)
	after.wantSetup(t, afterTheMove)
	if len(after.Survey.Istiods) > 0 || after.Errors > 0 {
		t.Errorf("found %+v", after)
	}
	u.expect(t, "kubectl label -n shop authorizationpolicy/no-reports istio.io/rev=fairway", 0)
	u.expect(t, "fairway check --revision=next", 1, "[other-revision, security]", "the proxies of revision next do not enforce this policy")
}

func (u user) findLeftover(t *testing.T) {
	u.applyFile(t, "istio.yaml")
	u.expect(t, "kubectl delete -n istio-system deployment/istiod", 0)
	u.Apply(t, "edge", `
apiVersion: apps/v1
kind: Deployment
metadata: {name: old-istio, labels: {gateway.istio.io/managed: istio.io-gateway-controller}}
spec:
  selector: {matchLabels: {app: old}}
  template: {metadata: {labels: {app: old}}, spec: {containers: [{name: istio-proxy, image: proxyv2, args: [proxy, router]}]}}`)
	u.expect(t, "fairway check", 1, "Found no istiod", "[gateway, security]", "Deployment edge/old-istio", "leftover-webhook", "ValidatingWebhookConfiguration istiod-default-validator")

	// The default tag is Fairway's by now.
	u.applyFile(t, "istio.yaml")
	u.expect(t, "kubectl label namespace shop istio.io/rev- istio-injection=enabled", 0)
	if found := u.check(t, 1).setup(); !slices.Contains(found, "security: double-injection in shop") {
		t.Errorf("found %q", found)
	}

	// The way back of docs/migrating.md.
	u.expect(t, "helm upgrade fairway manifests/fairway -n istio-system --reuse-values --set-json 'revisionTags=[]' --set takeTagsFrom=", 0)
	if found := u.check(t, 1).setup(); !slices.Contains(found, "security: injected-by-istiod in shop") {
		t.Errorf("without its tags, found %q", found)
	}
}
