package proxy

import (
	"net/netip"
	"reflect"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/registry"
)

func nodeWith(id, key, value string) *corev3.Node {
	return &corev3.Node{Id: id, Metadata: &structpb.Struct{Fields: metadata{key: structpb.NewStringValue(value)}}}
}

func TestNodeSurvivesTheWire(t *testing.T) {
	want := Node{
		Kind: Proxyless, Name: "cart.v1", Namespace: "shop", Domain: "cluster.local", ServiceAccount: "cart",
		IPs:     []netip.Addr{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("fd00::1")},
		Cluster: "east", Network: "n", NodeName: "node1", Labels: registry.Labels{"app": "cart"},
		Locality: registry.Locality{Region: "r", Zone: "z"}, Interception: None, DNSCapture: true, NoSDS: true,
	}
	got, err := Parse(want.Proto())
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("Parse = %+v, %v; want %+v", got, err, want)
	}
}

func TestBadNodesAreRefusedWithTheCause(t *testing.T) {
	const id = "sidecar~10.0.0.1~a.shop~shop.svc.cluster.local"
	for want, node := range map[string]*corev3.Node{
		"must have the form":    {Id: "envoy"},
		"limit of 1024 bytes":   {Id: id + strings.Repeat("x", maxIDLen)},
		`type "grpc"`:           {Id: "grpc~10.0.0.1~a.shop~shop.svc.cluster.local"},
		"not an IP address":     {Id: "sidecar~pod~a.shop~shop.svc.cluster.local"},
		"no namespace":          {Id: "sidecar~10.0.0.1~a~"},
		`NAMESPACE is "bank"`:   nodeWith(id, keyNamespace, "bank"),
		`"TPROXY" is not`:       nodeWith(id, keyInterception, "TPROXY"),
		`GENERATOR "api"`:       nodeWith(id, keyGenerator, "api"),
		"limit of 16 addresses": nodeWith(id, keyIPs, strings.Repeat("10.0.0.1,", maxIPs)+"10.0.0.2"),
	} {
		if _, err := Parse(node); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.60v) = %v, want an error with %q", node, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("sidecar~10.0.0.1~a.shop~shop.svc.cluster.local", keyIPs, "::1, 10.0.0.2")
	f.Add("ztunnel~fe80::1%eth0~z.istio-system~istio-system.svc.cluster.local", keyNodeName, "node1")
	f.Fuzz(func(t *testing.T, id, key, value string) {
		n, err := Parse(nodeWith(id, key, value))
		if err == nil && (n.Namespace == "" || n.Kind == "" || len(n.IPs) == 0 || !n.IPs[0].IsValid()) {
			t.Errorf("accepted an incomplete node: %+v", n)
		}
	})
}
