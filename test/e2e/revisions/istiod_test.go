package revisions_test

import (
	"context"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/release/image"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
)

// The istiod is real: it injects, signs, configures, allocates and deploys the Gateway. Its sidecars
// are not Istio's image but a stock Envoy under Fairway's agent, captured by an istio-init that runs nft.
func TestMovingFromIstiodLosesNoRequest(t *testing.T) {
	istiod := harness.Peer(t, "istiod")
	c := start(t)
	proxy := node.ProgramImage(t, "localhost/stand-in-proxy:1", "envoy", harness.Program(t, "envoy"))
	proxy.Files[path.Join(image.BinDir, "fairway")] = harness.StaticBinary(t, "fairway")
	c.Load(t, proxy)
	c.Load(t, node.ProgramImage(t, "localhost/nft:1", "nft", harness.Program(t, "nft")))
	c.Load(t, node.ProgramImage(t, "localhost/istiod:1", "istiod", istiod))
	c.InstallIstioCRDs(t)
	c.InstallGatewayCRDs(t, "standard")
	c.applyFile("", "istiod-injector.yaml")
	c.applyFile(system, "istiod.yaml")
	c.AwaitRollout(t, system, "deployment/istiod")
	c.deploy(map[string]string{"east": "istio-injection=enabled", "west": "istio.io/rev=default"}, "istiod")
	c.openGateway("istio")
	stored := c.stored()

	c.refuse("install fairway "+chart+" -n "+system, "would inject the same pods", "--set revision=NAME")
	c.helm("install", "fairway", chart, values, "--set=revision=fairway")
	const fairway = "fairway-fairway"
	c.move("east", fairway, "istio-injection-", "istio.io/rev=fairway")
	c.move("west", fairway, "istio.io/rev=fairway")
	c.requireGatewayOnlyOf("fairway-install", "ONLY_UNDER_ISTIOD")
	c.move("west", "istiod", "istio.io/rev=default")
	c.requireGatewayOnlyOf("ONLY_UNDER_ISTIOD", "fairway-install")
	c.move("west", fairway, "istio.io/rev=fairway")

	t.Log("removing istiod")
	c.kubectl("label", "namespace", "default", "istio-injection=enabled")
	c.awaitInjector("default", "istiod")
	const takeNames = "upgrade fairway " + chart + " --reuse-values --set=revisionTags={default},takeTagsFrom=default"
	c.refuse(takeNames+" -n "+system, "That istiod still has pods")
	trials := c.startLoad(c.neverWithoutSidecar("default"))
	c.kubectl("delete", "validatingwebhookconfiguration/istiod-default-validator")
	c.kubectl("scale", "-n", system, "deployment/istiod", "--replicas=0")
	c.kubectl("wait", "-n", system, "pod", "-l", "app=istiod", "--for=delete", "--timeout=2m")
	c.helm(strings.Fields(takeNames)...)
	c.kubectl("delete", "mutatingwebhookconfiguration/istio-sidecar-injector")
	c.awaitInjector("default", fairway)
	t.Log(trials.StopWithoutLoss(t).Sent, "trial pods with the old label were refused or got one sidecar")
	c.kubectl("delete", "-n", system, "deployment/istiod", "service/istiod")
	c.move("east", fairway, "istio.io/rev-", "istio-injection=enabled")
	c.finish()
	c.requireStored(stored)
	c.requireNoFight()
}

// neverWithoutSidecar returns a call that fails if a namespace admits a pod with no sidecar, or with two control planes' parts.
// Only Fairway adds istio-validation.
func (c *cluster) neverWithoutSidecar(namespace string) echo.Call {
	return func(ctx context.Context) (echo.Reply, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Second) // a webhook with no pod may not answer at all
		defer cancel()
		made, err := c.trialPod(ctx, namespace)
		if err == nil && strings.Contains(made, "ONLY_UNDER_ISTIOD") == strings.Contains(made, "istio-validation") {
			return echo.Reply{}, fmt.Errorf("it admitted %s", made)
		}
		return echo.Reply{}, nil
	}
}

// requireGatewayOnlyOf checks that the Gateway's pods have a mark of their control plane, and none of the last.
func (c *cluster) requireGatewayOnlyOf(own, former string) {
	c.t.Helper()
	if pod := c.get("west", "deployment/edge-istio", "{.spec.template}"); !strings.Contains(pod, own) || strings.Contains(pod, former) {
		c.t.Errorf("want %s and no %s in the Gateway's pods: %s", own, former, pod)
	}
}
