package revisions_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// It follows docs/revisions.md. The node admits critical pods only under a quota, as GKE does.
func TestCanaryUpgradeLosesNoRequest(t *testing.T) {
	c := start(t)
	c.InstallGatewayCRDs(t, "standard")
	c.InstallIstioCRDs(t) // or each upgrade would spend seconds on them
	c.helm("install", "fairway", chart, "--create-namespace", values, "--set=crds.install=false,revisionTags={prod}")
	c.deploy(map[string]string{"east": "istio-injection=enabled", "west": "istio.io/rev=prod"}, "fairway")
	c.openGateway("fairway")
	c.kubectl("create", "quota", "-n", "east", "cpu", "--hard=limits.cpu=100")
	stored, gateway := c.stored(), c.get("west", "deployment/edge-fairway", "{.metadata.generation}")

	c.requireBadMeshConfigRefused()
	c.helm("install", "fairway-next", chart, values, "--set=crds.install=false,revision=next")
	if agents := c.Pods(t, system, "app.kubernetes.io/name=fairway-node"); len(agents) != 1 {
		t.Errorf("the node has %d agents", len(agents))
	}
	c.move("east", "fairway-next", "istio-injection-", "istio.io/rev=next")
	if now := c.get("west", "deployment/edge-fairway", "{.metadata.generation}"); now != gateway {
		t.Error("the canary has changed the pods of a Gateway that is not its own")
	}
	c.requireLabelsToDecide()

	const dropTag = "upgrade fairway " + chart + " --reuse-values --set-json=revisionTags=[]"
	c.refuse(dropTag+" -n "+system, `namespace west is labelled for "prod"`)
	c.helm("upgrade", "fairway-next", chart, "--reuse-values", "--set=revisionTags={prod,default},takeTagsFrom=default")
	c.helm(strings.Fields(dropTag)...)
	c.move("west", "fairway-next")
	c.helm("upgrade", "fairway", chart, "--reuse-values", "--set=controlPlane.enabled=false")
	c.AwaitNoPods(t, system, "app.kubernetes.io/name=fairway")
	c.kubectl("label", "namespace", "default", "istio-injection=enabled")
	c.awaitInjector("default", "fairway-next")
	c.finish()
	c.requireStored(stored)
	c.requireNoFight()
}

// refuse fails the test unless helm ends with an error that has each of some texts.
func (c *cluster) refuse(args string, want ...string) {
	c.t.Helper()
	_, err := c.TryHelm(c.t, strings.Fields(args)...)
	for _, text := range want {
		if err == nil || !strings.Contains(err.Error(), text) {
			c.t.Errorf("helm %s: want an error with %q, got %v", args, text, err)
		}
	}
}

func (c *cluster) requireBadMeshConfigRefused() {
	c.t.Helper()
	// This slip has the right field and type, so the schema lets it through.
	c.refuse("upgrade fairway "+chart+" --reuse-values --set=meshConfig.connectTimeout=0s -n "+system, "connectTimeout", "allow at least 1ms")
	if mesh := c.get(system, "configmap/fairway", "{.data.mesh}"); strings.Contains(mesh, "connectTimeout") {
		c.t.Errorf("the next replica would start with %s", mesh)
	}
}

// requireLabelsToDecide runs while east is the canary's, and west is not.
func (c *cluster) requireLabelsToDecide() {
	c.t.Helper()
	const policy = `
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: %[1]s, labels: {istio.io/rev: %[1]s}}
spec: {action: DENY, rules: [{to: [{operation: {ports: ["8080"], paths: [/%[1]s]}}]}]}
---`
	policies := fmt.Sprintf(policy, "typo") + fmt.Sprintf(policy, "default") + fmt.Sprintf(policy, "next")
	c.Apply(c.t, system, policies)
	c.kubectl("label", "namespace", "default", "istio.io/rev=typo")
	for server, own := range map[string]string{"east": "next", "west": "default"} {
		request := echo.Request{
			Address: c.get(server, "service/web", "{.spec.clusterIP}") + ":80", Host: "web." + server,
			Dial: c.Network(c.t, c.AwaitPod(c.t, peerOf[server], "app=client")).DialContext,
		}
		harness.Eventually(c.t, "only "+own+"'s policy in "+server, func() error {
			for _, label := range []string{own, "default", "next", "typo"} {
				request.Path = "/" + label
				if _, err := echo.Call(request.Do).Once(c.t.Context()); forbidden(err) != (label == own) {
					return fmt.Errorf("%s was answered with: %w", request.Path, err)
				}
			}
			return nil
		})
	}
	c.awaitText("the canary's log", func() string {
		return c.Logs(c.t, c.AwaitPod(c.t, system, "istio.io/rev=next"), "discovery")
	}, "applies nowhere", "the proxies of revision next do not enforce this policy")
	c.awaitText("fairway status", func() string {
		// It exits with 1 for a fault.
		out, _ := harness.Command{Path: harness.Binary(c.t, "fairway"), Args: []string{"status", "--revision=next", "--kubeconfig=" + c.Kubeconfig}}.Output(c.t.Context())
		return strings.Join(strings.Fields(out), " ")
	}, "fairway-next-", `namespace default is labelled for the revision "typo"`)
	c.kubectl("label", "namespace", "default", "istio.io/rev-")
	c.Delete(c.t, system, policies)
}

func (c *cluster) awaitText(what string, read func() string, want ...string) {
	c.t.Helper()
	harness.Eventually(c.t, what, func() error {
		got := read()
		for _, text := range want {
			if !strings.Contains(got, text) {
				return fmt.Errorf("no %q in: %s", text, got)
			}
		}
		return nil
	})
}
