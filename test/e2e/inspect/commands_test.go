package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

// expect runs a command, and fails unless it ends with a code and prints each text, or none that starts with "!".
func expect(t *testing.T, command string, wantCode int, texts ...string) {
	t.Helper()
	out, code, err := fairway(t, strings.Fields(command)...)
	if _, message, failed := strings.Cut(fmt.Sprint(err), "\n"); failed {
		out += message
	}
	if code != wantCode {
		t.Errorf("%s: exit code %d, want %d:\n%s", command, code, wantCode, out)
	}
	for _, text := range texts {
		if bare, absent := strings.CutPrefix(text, "!"); strings.Contains(oneSpaced(out), bare) == absent {
			t.Errorf("%s: want %q in:\n%s", command, text, out)
		}
	}
}

func oneSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestVersionAndMistakenCommandLines(t *testing.T) {
	expect(t, "version", 0, "fairway version "+release.Version)
	expect(t, "--version", 0, "fairway version "+release.Version)
	expect(t, "help check", 0, "--failOnWarnings")
	expect(t, "statsu", 2, "unknown command", "status")
	expect(t, "chekc -f x", 2, "unknown command", "check")
	expect(t, "config web listener", 2, `did you mean "listeners"`)
	expect(t, "config shop/web", 2, "web.shop")
	expect(t, "check --filename=", 2, "-f is empty")
	for _, command := range []string{"help statsu", "completion tcsh", "discovery now", "bootstrap envoy grpc", "version 2"} {
		expect(t, command, 2)
	}
}

func TestEveryFileIsRead(t *testing.T) {
	shop, entries := meshDir+"/shop.yaml", meshDir+"/entries.yaml"
	expect(t, "check -f "+entries+" -f "+shop, 1, "legacy/old-cart (files) loses to Service shop/cart")
	expect(t, "check -f "+meshDir+" -f "+shop, 1, "!defined again")

	const cart = "{apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop}, spec: {ports: [{name: http, port: 81}]}}"
	later := harness.WriteFile(t, "cart.yaml", cart)
	expect(t, "explain cart.shop -f "+shop+" -f "+later, 0, "81 HTTP", "defined again at "+later)
	expect(t, "explain cart.shop -f "+later+" -f "+shop, 0, "80 HTTP", "defined again at "+shop)

	for path, name := range map[string]string{"-": "stdin", "/dev/stdin": "/dev/stdin"} {
		piped := harness.Command{Path: harness.Binary(t, "fairway"), Args: []string{"explain", "cart.shop", "-f", shop, "-f", path}, Stdin: cart}
		if out, err := piped.Output(t.Context()); err != nil || !strings.Contains(out, "defined again at "+name+":1") {
			t.Errorf("-f %s: %v\n%s", path, err, out)
		}
	}
}

func TestCheckReportsEmptySubsetsAndCanFailOnWarnings(t *testing.T) {
	const empty = `spec.http[0].route: "v3": this subset of reviews.shop.svc.cluster.local has no endpoint, so the route fails`
	files := "-f testdata/reviews/service.yaml -f testdata/reviews/pods.yaml -f "
	expect(t, "check "+files+split(t, "v1", 90, "v3", 10), 0, empty, "DestinationRule shop/reviews", "0 errors, 1 warning")
	expect(t, "check --failOnWarnings "+files+split(t, "v1", 90, "v3", 10), 1, empty)
	expect(t, "check --failOnWarnings "+files+split(t, "v1", 100, "v3", 0), 0, "0 warnings")
	expect(t, "check --failOnWarnings "+files+split(t, "v1", 50, "v2", 50), 0, "0 warnings")
	// Manifests without pods say nothing of which subsets will have some.
	expect(t, "check --failOnWarnings -f testdata/reviews/service.yaml -f "+split(t, "v1", 90, "v3", 10), 0, "0 warnings")
}

// split writes a VirtualService that shares the traffic for reviews between two subsets.
func split(t *testing.T, one string, oneWeight int, other string, otherWeight int) string {
	return harness.WriteFile(t, "split.yaml", fmt.Sprintf(`{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: reviews, namespace: shop},
  spec: {hosts: [reviews], http: [{route: [{destination: {host: reviews, subset: %s}, weight: %d}, {destination: {host: reviews, subset: %s}, weight: %d}]}]}}`,
		one, oneWeight, other, otherWeight))
}

func TestProxiesAreNamedCountedAndCompletedAsKubectlWould(t *testing.T) {
	one, two := harness.StartDiscovery(t, "--configDir=testdata/reviews"), harness.StartDiscovery(t, "--configDir=testdata/reviews")
	servers := " --server=" + one.Address(t, "monitoringAddr") + "," + two.Address(t, "monitoringAddr")
	for pod, dnsAt := range map[string]*harness.Discovery{"reviews-v1-5d8f-a": one, "reviews-v1-5d8f-b": two} {
		connect(t, one, pod, nil).AwaitComplete(t)
		node := &corev3.Node{
			Id:       "sidecar~10.244.0.5~" + pod + ".shop~shop.svc.cluster.local",
			Metadata: &structpb.Struct{Fields: map[string]*structpb.Value{"GENERATOR": structpb.NewStringValue("dns")}},
		}
		xdstest.Connect(t, xdstest.Options{Address: dnsAt.Address(t, "grpcAddr"), Node: node, Subscribe: map[string][]string{xds.ClusterType: nil}})
		harness.Eventually(t, "the DNS stream", func() error {
			if out, _, _ := fairway(t, strings.Fields("config "+pod+servers)...); !strings.Contains(out, "(dns)") {
				return fmt.Errorf("only:\n%s", out)
			}
			return nil
		})
	}
	expect(t, "status"+servers, 0, "yes 2 -", "yes 0 -", "!dns")
	if count := one.Metric(t, "fairway_proxies"); count != 2 {
		t.Errorf("the metric counts %v proxies, want 2", count)
	}

	for _, name := range []string{"deploy/reviews-v1", "deployment.apps/reviews-v1.shop", "pod/reviews-v1-5d8f-a"} {
		expect(t, "config "+name+servers, 0, "reviews-v1-5d8f-a.shop (sidecar)", "!5d8f-b.shop (")
	}
	expect(t, "config deploy/reviews-v1.qa"+servers, 1, "no such proxy")
	expect(t, "config deploy/reviews-v1 endpoints --resource |v2|"+servers, 0, "10.244.3.3:9080 ready plaintext", "!10.244.3.1", "!LISTENER")
	expect(t, "config deploy/reviews-v1 routes -o json"+servers, 0, `"RouteConfiguration"`, `!"Listener"`)

	expect(t, "__complete explain"+servers+" rev", 0, "reviews.shop.svc.cluster.local")
	expect(t, "__complete explain -f "+meshDir+" ca", 0, "cart.shop.svc.cluster.local", "!ledger")
	expect(t, "__complete config"+servers+" rev", 0, "reviews-v1-5d8f-a.shop reviews-v1-5d8f-b.shop")
	expect(t, "__complete config"+servers+" deploy/", 0, "deploy/reviews-v1.shop")
	expect(t, "__complete config web l", 0, "listeners")
	expect(t, "__complete status -o j", 0, "json")
}
