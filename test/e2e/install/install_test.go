// Package install_test follows one real node from before Fairway is installed until after it is gone.
package install_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
)

const (
	system       = "istio-system"
	controlPlane = "app.kubernetes.io/name=fairway"
	nodeAgent    = "app.kubernetes.io/name=fairway-node"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

type cluster struct{ *node.Node }

// Each step starts from what those before it left, because a node and a rollout take seconds.
func TestLifeOfAnInstallation(t *testing.T) {
	c := cluster{node.Start(t)}
	c.StartLoadBalancer(t)
	c.LoadFairway(t)
	c.Load(t, node.ProgramImage(t, release.EnvoyImage, "envoy", harness.Program(t, "envoy")))
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"helm installs and leaves another's CRD alone", c.helmInstall},
		{"injected Deployments talk over mutual TLS", c.talkOverMutualTLS},
		{"a sidecar reaches a ServiceEntry by name", c.reachServiceEntry},
		{"an invalid object is refused", c.refuseInvalidObject},
		{"a kubeconfig is enough to inspect every replica", c.inspect},
		{"STRICT refuses a pod outside the mesh", c.refuseOutsider},
		{"traffic enters and leaves through gateways", c.gateways},
		{"Prometheus agrees with the requests sent", c.metrics},
		{"restarts and an upgrade lose no request", c.restartWithoutLoss},
		{"a Job has a network at once and finishes", c.finishJob},
		{"each field of the webhooks has one writer", c.requireOneWriter},
		{"a single replica can be evicted", c.evictOnlyReplica},
		{"the chain is repaired and holds the plugin once", c.repairChain},
		{"without the agent a sidecar pod waits", c.waitForAgent},
		{"the chart's RBAC refused nothing", c.requireNothingForbidden},
		{"after helm uninstall pods start and terminate", c.helmUninstall},
		{"with a wrong plugin folder the agent is unready and pods start", c.misplacePlugin},
		{"kubectl applies install.yaml", c.kubectlApply},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

const foreignCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: telemetries.telemetry.istio.io}
spec:
  group: telemetry.istio.io
  scope: Namespaced
  names: {kind: Telemetry, plural: telemetries}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

func (c cluster) helmInstall(t *testing.T) {
	c.Apply(t, "", foreignCRD)
	c.Helm(t, "install", "fairway", "manifests/fairway", "-n", system, "--create-namespace", "--wait",
		"--set=ingressGateway.enabled=true,ingressGateway.replicas=1")

	if ready := c.Kubectl(t, "get", "-n", system, "deployment/fairway", "-o=jsonpath={.status.readyReplicas}"); ready != "2" {
		t.Errorf("%q replicas are ready, want 2", ready)
	}
	if got := c.Kubectl(t, "get", "crd/telemetries.telemetry.istio.io", "-o=jsonpath={.metadata.generation}{.metadata.annotations}"); got != "1" {
		t.Errorf("another's CRD was changed: its generation and annotations are %s", got)
	}
}

func (c cluster) requireNothingForbidden(t *testing.T) {
	requests := 0
	for _, event := range c.AuditLog(t) {
		if strings.HasPrefix(event.User.Username, "system:serviceaccount:"+system+":") {
			if requests++; event.ResponseStatus.Code == 403 {
				t.Errorf("%s may not %s %s", event.User.Username, event.Verb, event.RequestURI)
			}
		}
	}
	if requests == 0 {
		t.Error("the audit log has no request of Fairway's")
	}
}

func (c cluster) helmUninstall(t *testing.T) {
	c.Helm(t, "uninstall", "fairway", "-n", system)
	c.AwaitNoPods(t, system, nodeAgent)
	if entries := c.pluginEntries(t); entries != 0 {
		t.Errorf("the plugin is still in the chain %d times", entries)
	}
	c.Kubectl(t, "get", "-n", "shop", "serviceentry/legacy")

	// The runtime tears these pods down with the chain that set them up, which names the plugin.
	c.Kubectl(t, "delete", "pods", "-n", "shop", "--all", "--grace-period=1", "--timeout="+harness.Patience.String())
	if web := c.AwaitPod(t, "shop", "app=web"); len(web.Spec.InitContainers) > 0 {
		t.Errorf("a new pod still got %s", web.Spec.InitContainers[0].Name)
	}
	harness.AwaitBackend(t, "web", c.CallFrom(c.AwaitPod(t, "shop", "app=client"), echo.Request{Address: "web:80"}))
}

func (c cluster) kubectlApply(t *testing.T) {
	// The last leader lost its rights before it could release its lease, which would take 15 s to expire.
	c.Kubectl(t, "delete", "leases", "-n", system, "--all")
	c.Kubectl(t, "apply", "-f", "manifests/install.yaml")
	c.AwaitRollout(t, system, "deployment/fairway")
	c.AwaitRollout(t, system, "daemonset/fairway-node")
	c.awaitWebhooks(t)
	c.Kubectl(t, "delete", "pods", "-n", "shop", "--all", "--grace-period=1", "--wait=false")
	c.awaitMutualTLS(t, c.AwaitPod(t, "shop", "app=client"), "shop/sa/client")
}

func (c cluster) applyFile(t *testing.T, namespace, name string) {
	t.Helper()
	objects, err := os.ReadFile("testdata/" + name)
	harness.Must(t, err)
	c.Apply(t, namespace, string(objects))
}

// startPod makes a pod of testapp in the namespace "default", with the label app=name.
func (c cluster) startPod(t *testing.T, name string, sidecar bool) {
	t.Helper()
	c.Apply(t, "default", fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s, sidecar.istio.io/inject: "%[2]t"}}
spec: {containers: [{name: app, image: %[3]s, command: [testapp, serve, %[1]s, "http=:8080"]}]}`, name, sidecar, node.TestImage))
}

func (c cluster) pod(t *testing.T, name string) *corev1.Pod {
	t.Helper()
	pod, err := c.Client.CoreV1().Pods("default").Get(t.Context(), name, metav1.GetOptions{})
	harness.Must(t, err)
	return pod
}

// pluginEntries counts fairway-cni in the node's chain.
func (c cluster) pluginEntries(t *testing.T) (entries int) {
	t.Helper()
	var chain struct{ Plugins []struct{ Type string } }
	harness.Must(t, json.Unmarshal(c.readChain(t), &chain))
	for _, plugin := range chain.Plugins {
		if plugin.Type == "fairway-cni" {
			entries++
		}
	}
	return entries
}
