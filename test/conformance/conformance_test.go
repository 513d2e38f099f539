// Package conformance_test runs the Gateway API's conformance suite, as it is published, against the
// chart on a real node. `make conformance` builds the suite and starts them. They are benchmarks only
// so that `make test` leaves them out.
package conformance_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/gateway-api/pkg/features"

	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
)

const project = "https://github.com/fairway-mesh/fairway"

var (
	programs   = flag.String("programs", "", "folder that holds the suite and echo-basic")
	only       = flag.String("tests", "", "comma-separated names of the suite's tests to run (default: all)")
	suiteFlags = flag.String("suiteFlags", "", "further flags of the suite, separated by spaces")
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

// The suite runs the tests of the features that the class claims.
func BenchmarkGateway(b *testing.B) {
	requireSuite(b)
	n := install(b)
	n.StartLoadBalancer(b)
	loadGatewayBackends(b, n)
	n.Kubectl(b, "wait", "gatewayclass/fairway", "--for=create", "--for=condition=Accepted", "--timeout="+harness.Patience.String())
	runSuite(b, n, "gateway", "-gateway-class=fairway", "-conformance-profiles=GATEWAY-HTTP,GATEWAY-GRPC,GATEWAY-TLS,GATEWAY-TCP",
		"-usable-address="+node.LoadBalancerRange.Addr().Next().Next().String(), "-unusable-address=192.0.2.1")
}

// It runs apart, because the label that asks for sidecars goes on every namespace of the suite.
func BenchmarkMesh(b *testing.B) {
	requireSuite(b)
	server, client := harness.Peer(b, "istio-echo-server"), harness.Peer(b, "istio-echo-client")
	n := install(b)
	loadMeshBackends(b, n, server, client)
	claimed := slices.DeleteFunc(meshFeatures(), func(name string) bool {
		return name == string(features.SupportMeshClusterIPMatching) // on an HTTP port, a sidecar goes by the Host
	})
	runSuite(b, n, "mesh", meshProfiles, "-supported-features="+strings.Join(claimed, ","), "-namespace-labels=istio-injection=enabled")
}

// One waypoint serves every namespace of the suite, which makes those itself.
func BenchmarkAmbient(b *testing.B) {
	requireSuite(b)
	server, client, ztunnel := harness.Peer(b, "istio-echo-server"), harness.Peer(b, "istio-echo-client"), harness.Peer(b, "ztunnel")
	const image = "localhost/ztunnel:test"
	n := start(b)
	n.Load(b, node.ProgramImage(b, image, "ztunnel", ztunnel))
	n.InstallChart(b, smallRequests, "--set=ztunnel.enabled=true,ztunnel.image="+image)
	loadMeshBackends(b, n, server, client)
	n.Apply(b, "default", `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: waypoint}, spec: {gatewayClassName: fairway-waypoint,
  listeners: [{name: mesh, port: 15008, protocol: HBONE, allowedRoutes: {namespaces: {from: All}}}]}}`)
	n.Kubectl(b, "wait", "-n", "default", "gateways.gateway.networking.k8s.io/waypoint", "--for=condition=Programmed", "--timeout="+harness.Patience.String())
	runSuite(b, n, "ambient", meshProfiles, "-supported-features="+strings.Join(meshFeatures(), ","), "-mode=ambient",
		"-namespace-labels=istio.io/dataplane-mode=ambient,istio.io/use-waypoint=waypoint,istio.io/use-waypoint-namespace=default")
}

const meshProfiles = "-conformance-profiles=MESH-HTTP,MESH-GRPC"

func meshFeatures() []string {
	// The last five are in no mesh profile, but some of the mesh's tests ask for them.
	names := []string{
		string(features.SupportHTTPRoute), string(features.SupportGRPCRoute),
		string(features.SupportHTTPRouteResponseHeaderModification), string(features.SupportHTTPRouteParentRefPort),
		string(features.SupportHTTPRoute303RedirectStatusCode), string(features.SupportHTTPRoute307RedirectStatusCode),
		string(features.SupportHTTPRoute308RedirectStatusCode),
	}
	for feature := range features.MeshCoreFeatures.Union(features.MeshExtendedFeatures) {
		names = append(names, string(feature.Name))
	}
	return names
}

func requireSuite(t testing.TB) {
	t.Helper()
	if *programs == "" {
		t.Skip("run `make conformance`")
	}
}

// smallRequests let all the proxies fit on a node with two cores.
const smallRequests = "--set=controlPlane.replicas=1,sidecar.resources.requests.cpu=10m,sidecar.resources.requests.memory=32Mi"

func install(t testing.TB) *node.Node {
	t.Helper()
	n := start(t)
	n.InstallChart(t, smallRequests)
	return n
}

func start(t testing.TB) *node.Node {
	t.Helper()
	n := node.Start(t)
	n.LoadFairway(t)
	n.Load(t, node.ProgramImage(t, release.EnvoyImage, "envoy", harness.Program(t, "envoy")))
	n.InstallGatewayCRDs(t, "experimental") // which alone has retries
	return n
}

// verdict matches the result of one of the suite's tests, but not of its subtests.
var verdict = regexp.MustCompile(`(?m)^\s*--- (PASS|FAIL): TestConformance/([^/\s]+) `)

// runSuite writes NAME.log as the suite goes, and at its end the report NAME.yaml and Fairway's own log.
func runSuite(t testing.TB, n *node.Node, name string, args ...string) {
	t.Helper()
	output := filepath.Join(harness.Root(t), "dist", "conformance", name)
	harness.Must(t, os.MkdirAll(filepath.Dir(output), 0o755))
	harness.Must(t, os.RemoveAll(output+".yaml"))
	log, err := os.Create(output + ".log")
	harness.Must(t, err)
	defer log.Close()

	args = append(args, "-test.v", "-disable-parallel-tests", "-cleanup-base-resources=false", "-report-output="+output+".yaml",
		"-organization=fairway-mesh", "-project=fairway", "-url="+project, "-contact="+project+"/issues", "-version="+release.Version)
	if *only != "" {
		args = append(args, "-test.run=TestConformance/^("+strings.ReplaceAll(*only, ",", "|")+")$")
	}
	suite := exec.CommandContext(t.Context(), filepath.Join(*programs, "suite"), slices.Concat(args, strings.Fields(*suiteFlags))...)
	suite.Env, suite.Stdout, suite.Stderr = append(os.Environ(), "KUBECONFIG="+n.Kubeconfig), log, log
	t.Logf("the suite logs to %s; its kubeconfig is %s", log.Name(), n.Kubeconfig)
	suiteErr := suite.Run()

	ownLog := n.Kubectl(t, "logs", "-n", "istio-system", "deployment/fairway")
	harness.Must(t, os.WriteFile(output+"-fairway.log", []byte(ownLog), 0o600))
	text, err := os.ReadFile(log.Name())
	harness.Must(t, err)
	tests := map[string][]string{}
	for _, match := range verdict.FindAllStringSubmatch(string(text), -1) {
		tests[match[1]] = append(tests[match[1]], match[2])
	}
	t.Logf("%d tests passed and %d failed; the report is %s.yaml", len(tests["PASS"]), len(tests["FAIL"]), output)
	switch {
	case suiteErr != nil:
		t.Errorf("the suite ended with %v; failed: %s", suiteErr, strings.Join(tests["FAIL"], ","))
	case len(tests["PASS"]) == 0:
		t.Error("no test ran")
	}
}
