package mesh_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/ambientapi/securitypb"
	"github.com/fairway-mesh/fairway/internal/ambientapi/workloadpb"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/registry"
)

const webPodUID = "Kubernetes//Pod/a/web-1"

func addressOf(t *testing.T, config xdstest.Config, name string) *workloadpb.Address {
	t.Helper()
	address := new(workloadpb.Address)
	config.Decode(t, name, address)
	return address
}

func staticEntry(id, host, more string) string {
	return object("ServiceEntry", id, "hosts: ["+host+"], resolution: STATIC, ports: [{name: http, number: 80, protocol: HTTP}], "+more)
}

func TestZtunnelIsToldOfAPodAndItsService(t *testing.T) {
	config := held(ztunnel, meshOf(t, web, webSlice("one", "10.1.0.1"), webPod("web-1", "10.1.0.1", true)))
	w := addressOf(t, config, webPodUID).GetWorkload()
	ports := w.GetServices()["a/"+webHost].GetPorts()
	if w.GetUid() != webPodUID || w.GetName() != "web-1" || w.GetNode() != "node-1" || w.GetServiceAccount() != "web" ||
		w.GetTunnelProtocol() != workloadpb.TunnelProtocol_HBONE || !slices.Equal(w.GetAddresses()[0], []byte{10, 1, 0, 1}) ||
		len(ports) != 1 || ports[0].GetServicePort() != 80 || ports[0].GetTargetPort() != 8080 {
		t.Errorf("workload: %v", w)
	}
	if s := addressOf(t, config, "a/"+webHost).GetService(); !s.GetCanonical() || !slices.Equal(s.GetAddresses()[0].GetAddress(), []byte{10, 96, 0, 1}) {
		t.Errorf("service: %v", s)
	}
}

func TestZtunnelIsNeverSentWhatLosesToAService(t *testing.T) {
	config := held(ztunnel, meshOf(t, web,
		staticEntry("b/name", webHost, "endpoints: [{address: 192.0.2.1}]"), staticEntry("b/address", "x.example.com", "addresses: [10.96.0.1]")))
	if got, want := config.Names(ambientapi.AddressType), []string{"a/" + webHost, "b/x.example.com"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := addressOf(t, config, "b/x.example.com").GetService().GetAddresses(); len(got) > 0 {
		t.Errorf("the entry keeps %v", got)
	}
}

func TestAmongEntriesTheWinnerIsCanonicalAndAListOfNamespacesNarrows(t *testing.T) {
	m := meshOf(t, webPod("web-1", "10.1.0.1", true),
		staticEntry("a/first", "x.example.com", ""), staticEntry("b/second", "x.example.com", ""), staticEntry("c/few", "y.example.com", "exportTo: [a, b]"))
	config := held(ztunnel, m)
	if !addressOf(t, config, "a/x.example.com").GetService().GetCanonical() || addressOf(t, config, "b/x.example.com").GetService().GetCanonical() {
		t.Error("the first entry is not the only canonical one")
	}
	if got := addressOf(t, config, "c/y.example.com").GetService().GetVisibility(); got != workloadpb.Service_NAMESPACE {
		t.Errorf("visibility %v", got)
	}
	problems, _, _ := m.Findings(registry.Ref{Source: "Kubernetes", Kind: registry.KindServiceEntry, Namespace: "c", Name: "few"})
	if len(problems) != 1 || !strings.Contains(problems[0].Reason, "ztunnel") {
		t.Errorf("the narrowing is reported as %v", problems)
	}
}

func TestPeerAuthenticationBecomesAPolicyThatDeniesAnonymousPeers(t *testing.T) {
	const selector = "selector: {matchLabels: {app: web}}, "
	for name, c := range map[string]struct {
		spec, policy     string
		only, exceptions []uint32
	}{
		"permissive":           {spec: "mtls: {mode: PERMISSIVE}"},
		"strict":               {spec: "mtls: {mode: STRICT}", policy: "istio-system/istio_converted_static_strict"},
		"strict but on a port": {selector + "mtls: {mode: STRICT}, portLevelMtls: {9090: {mode: DISABLE}}", "a/converted_peer_authentication_peers", nil, []uint32{9090}},
		"strict on one port":   {selector + "portLevelMtls: {8080: {mode: STRICT}, 9090: {mode: DISABLE}}", "a/converted_peer_authentication_peers", []uint32{8080}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			config := held(ztunnel, meshOf(t, webPod("web-1", "10.1.0.1", true), object("PeerAuthentication", "a/peers", c.spec)))
			if got := strings.Join(addressOf(t, config, webPodUID).GetWorkload().GetAuthorizationPolicies(), ","); got != c.policy {
				t.Fatalf("the pod lists %q, want %q", got, c.policy)
			}
			if c.policy == "" {
				return
			}
			var policy securitypb.Authorization
			config.Decode(t, c.policy, &policy)
			match := policy.GetGroups()[0].GetRules()[0].GetMatches()[0]
			if policy.GetAction() != securitypb.Action_DENY || policy.GetScope() != securitypb.Scope_WORKLOAD_SELECTOR || match.GetNotPrincipals()[0].GetPresence() == nil ||
				!slices.Equal(match.GetDestinationPorts(), c.only) || !slices.Equal(match.GetNotDestinationPorts(), c.exceptions) {
				t.Errorf("policy: %v", &policy)
			}
		})
	}
}

func TestOnDemandAnAddressBringsItsServiceAndThatServicesWorkloads(t *testing.T) {
	m := meshOf(t, web, webSlice("one", "10.1.0.1"), webPod("web-1", "10.1.0.1", true), staticEntry("a/unasked", "x.example.com", ""))
	address, _ := serve(t, m, nil)
	asker := ztunnel
	asker.node.NodeName, asker.subscribe = "elsewhere", map[string][]string{ambientapi.AddressType: {"/10.96.0.1"}}
	if got, want := xdstest.Fetch(t, asker.options(address)).Names(ambientapi.AddressType), []string{webPodUID, "a/" + webHost}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestZtunnelAcceptsTheIdentitiesOfEveryMergedEntry(t *testing.T) {
	config := held(ztunnel, meshOf(t,
		staticEntry("a/one", "x.example.com", `subjectAltNames: ["spiffe://one"]`), staticEntry("a/two", "x.example.com", `subjectAltNames: ["spiffe://two"]`)))
	if got := addressOf(t, config, "a/x.example.com").GetService().GetSubjectAltNames(); !slices.Equal(got, []string{"spiffe://one", "spiffe://two"}) {
		t.Errorf("got %q", got)
	}
}
