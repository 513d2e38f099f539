package mesh_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/ambientapi/workloadpb"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/nametable"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/xds"
)

func greedyEntry(addresses, port string) string {
	return object("ServiceEntry", "b/greedy", "hosts: [x.example.com], addresses: ["+addresses+"], ports: [{name: main, "+port+"}]")
}

func TestAnEntryCannotHaveANameThatTheSearchPathMakesOfAServices(t *testing.T) {
	resolver := follower{node: podNode("b", "client", ofKind(proxy.DNS))}
	for host, reserved := range map[string]bool{
		"web.a.b.svc.cluster.local":       true,
		"web.a.svc.b.svc.cluster.local":   true,
		"web.a.svc.svc.cluster.local":     true,
		webHost + ".b.svc.cluster.local":  true,
		webHost + ".cluster.local":        true,
		webHost + ".ec2.internal":         true,
		"other.a.b.svc.cluster.local":     false,
		"other.a.svc.cluster.local.other": false,
	} {
		m := meshOf(t, web, staticEntry("c/squat", host, "addresses: [192.0.2.1]"))
		inTable, inZtunnel := held(resolver, m).Has(nametable.Type, host), held(ztunnel, m).Has(ambientapi.AddressType, "c/"+host)
		if reported := len(m.Conflicts()) > 0; inTable == reserved || inZtunnel == reserved || reported != reserved {
			t.Errorf("%s: in the name table %t, sent to ztunnel %t, reported %t", host, inTable, inZtunnel, reported)
		}
	}
}

func TestAnEntryOnEveryAddressIsOneWithNone(t *testing.T) {
	client := follower{node: podNode("a", "client", func(n *proxy.Node) { n.IPs = dualStack })}
	want := client.snapshot(meshOf(t, web, greedyEntry("", "number: 80, protocol: TCP")))
	for _, addresses := range []string{"0.0.0.0", `"::"`, "0.0.0.0/32", "0.0.0.0/0", `0.0.0.0/0, "::/0"`} {
		if differ := changed(want, client.snapshot(meshOf(t, web, greedyEntry(addresses, "number: 80, protocol: TCP")))); len(differ) > 0 {
			t.Errorf("with %s, these differ: %q", addresses, differ)
		}
	}
}

func TestAnEntryDoesNotCatchAHeadlessServicesPods(t *testing.T) {
	headless := []string{
		object("Service", "a/web", "clusterIP: None, ports: [{name: http, port: 80}, {name: tcp, port: 5432}]"),
		webSlice("one", "10.1.0.1", "10.1.0.2"), webPod("web-1", "10.1.0.1", true), object("Sidecar", "b/own", `egress: [{hosts: ["./*"]}]`),
	}
	for name, c := range map[string]struct{ from, entry, port string }{
		"by a range":                    {"a", greedyEntry("10.0.0.0/8", "number: 80, protocol: TCP"), "80"},
		"by the whole port, unimported": {"b", greedyEntry("", "number: 5432, protocol: TCP"), "5432"},
		"by a narrower match":           {"a", greedyEntry("10.1.0.1", "number: 5432"), "5432"},
	} {
		config := held(follower{node: podNode(c.from, "client", nil)}, meshOf(t, append(headless, c.entry)...))
		if own := "10.1.0.1_" + c.port; !config.Has(xds.ListenerType, own) || config.Has(xds.ListenerType, own, "x.example.com") {
			t.Errorf("%s: the entry gets the pod's traffic", name)
		}
		if config.Has(xds.ListenerType, "10.1.0.2_"+c.port, "PassthroughCluster") {
			t.Errorf("%s: a slice takes an address that is no pod's from the entry", name)
		}
	}
}

func TestZtunnelsRangesLeaveOutTheClusterIPsThatItHides(t *testing.T) {
	private := strings.Replace(web, "namespace: a", `namespace: a, annotations: {networking.istio.io/exportTo: "."}`, 1)
	config := held(ztunnel, meshOf(t, private, greedyEntry("10.0.0.0/8", "number: 80, protocol: TCP")))
	ranges := addressOf(t, config, "b/x.example.com").GetService().GetAddresses()
	for address, want := range map[string]bool{"10.96.0.1": false, "10.96.0.2": true, "10.0.0.0": true, "10.255.255.255": true, "11.0.0.0": false} {
		got := slices.ContainsFunc(ranges, func(r *workloadpb.NetworkAddress) bool {
			first, _ := netip.AddrFromSlice(r.GetAddress())
			return netip.PrefixFrom(first, int(r.GetLength())).Contains(netip.MustParseAddr(address))
		})
		if got != want {
			t.Errorf("the entry takes %s: %t", address, got)
		}
	}
}

func TestZtunnelIsNotSentAWildcardOverShortNames(t *testing.T) {
	for host, want := range map[string]bool{"*.a": false, "*.a.svc": false, "*.svc": false, "*.global": true, "*.b": true} {
		config := held(ztunnel, meshOf(t, web, staticEntry("b/greedy", `"`+host+`"`, "addresses: [192.0.2.1]")))
		if got := config.Has(ambientapi.AddressType, "b/"+host); got != want {
			t.Errorf("%s is sent: %t", host, got)
		}
	}
}
