package inject

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/config/proxyconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

func TestDefaultConfigReachesSidecarsAndGateways(t *testing.T) {
	config, err := meshconfig.Parse("mesh", []byte(`defaultConfig:
  concurrency: 3
  drainDuration: 10s
  terminationDrainDuration: 9s
  tracingServiceName: CANONICAL_NAME_ONLY
  proxyStatsMatcher: {inclusionPrefixes: [listener], inclusionRegexps: [".*retry$"]}
  proxyMetadata: {REGION: $(POD_NAME), ISTIO_META_IDLE_TIMEOUT: 2h}
  gatewayTopology: {numTrustedProxies: 2}
  tracing: {sampling: 5}`), meshconfig.Default("istio-system", "cluster.local"))
	must(t, err)
	s := settings().For(proxyconfig.Catalog{Config: config}, "shop", nil)
	const own = "{concurrency: 4, tracing: {sampling: 50}}"
	pod, _, err := run(t, s, annotated(capture.ProxyConfigAnnotation, own))
	must(t, err)
	gateway, _, err := s.GatewayPod(map[string]string{capture.ProxyConfigAnnotation: own})
	must(t, err)
	for _, proxy := range []corev1.Container{pod.Spec.InitContainers[1], gateway.Containers[0]} {
		for _, arg := range []string{
			"--concurrency=4", "--listenerDrain=10s", "--maxDrain=9s", "--tracingServiceName=CANONICAL_NAME_ONLY", "--traceSampling=50",
			"--statsInclusionPrefix=listener", "--statsInclusionRegexp=.*retry$$", "--idleTimeout=2h",
		} {
			if !slices.Contains(proxy.Args, arg) {
				t.Errorf("no %s in %q", arg, proxy.Args)
			}
		}
		// A later change of the mesh config reaches a running gateway, unless it has a number of its own.
		if slices.Contains(proxy.Args, "--numTrustedProxies=2") || slices.Contains(proxy.Args, "--concurrency=0") || variable(proxy, "REGION") != "$$(POD_NAME)" {
			t.Errorf("args %q, environment %v", proxy.Args, proxy.Env)
		}
	}
}

func TestAGatewaysAuthorCannotChooseItsCodeOrItsIdentity(t *testing.T) {
	spec, warnings, err := settings().GatewayPod(map[string]string{capture.ProxyConfigAnnotation: "proxyMetadata: {LD_PRELOAD: /a, POD_NAMESPACE: other}"})
	must(t, err)
	if slices.ContainsFunc(spec.Containers[0].Env, func(v corev1.EnvVar) bool { return v.Value == "/a" || v.Value == "other" }) || len(warnings) != 2 {
		t.Errorf("environment %v, warnings %q", spec.Containers[0].Env, warnings)
	}
}
