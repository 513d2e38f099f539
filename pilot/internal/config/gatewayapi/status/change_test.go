package status_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/attachment"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/status"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
	"github.com/fairway-mesh/fairway/registry"
)

// object returns the manifest of an object of the namespace "edge".
func object(kind, name, spec string) string {
	return fmt.Sprintf("\n---\n{apiVersion: gateway.networking.k8s.io/v1, kind: %s, metadata: {name: %s, namespace: edge}, spec: {%s}}", kind, name, spec)
}

func modelOf(m *mesh.Mesh, name string) (model gateway.Gateway) {
	m.Read(func(c *incr.Ctx, s *mesh.State) {
		model = attachment.GatewayOf(c, s.Store, "edge", gatewaystate.LabelValue(name))
	})
	return model
}

func TestTheClassOfALiveIstiodIsLeftAlone(t *testing.T) {
	m := newMesh(t, inCluster(t, read(t, "testdata/cases/classes.yaml"))...)
	istiod := registry.Ref{Source: "istiod", Kind: "Lease", Name: "leader"}
	for _, value := range []registry.Value{nil, &gatewaystate.Istiod{}, nil} {
		m.Apply(feed.Batch{Records: []registry.Record{{Ref: istiod, Value: value}}})
		written, served := strings.Contains(statusOf(m), "istio"), modelOf(m, "of-istio") != gateway.Gateway{}
		if want := value == nil; written != want || served != want {
			t.Errorf("with istiod %v, status is written: %t, and the Gateway is served: %t", value, written, served)
		}
	}
}

func TestAKeyIsNamedOnlyWhileItIsGranted(t *testing.T) {
	name := strings.Repeat("long", 20)
	m := newMesh(t, inCluster(t, object("Gateway", name,
		"gatewayClassName: fairway, listeners: [{name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: new, namespace: vault}]}}]"))...)
	grant := inCluster(t, strings.Replace(object("ReferenceGrant", "all",
		`from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: edge}], to: [{group: "", kind: Secret}]`), "edge", "vault", 1))[0]
	key := intern.Of([]credential.Name{{Kind: credential.KindSecret, Namespace: "vault", Name: "new"}})
	for _, step := range []struct {
		event      registry.Record
		serves     bool
		programmed string
	}{
		{grant, true, "Programmed=Unknown Pending"},
		{held(credential.KindSecret, "vault", "new", &credential.Value{Chain: "chain"}), true, "0 routes: Accepted Programmed ResolvedRefs"},
		{registry.Record{Ref: grant.Ref}, false, "Programmed=False Invalid"},
	} {
		m.Apply(feed.Batch{Records: []registry.Record{step.event}})
		server := modelOf(m, name).Servers.Slice()[0]
		if server.Broken == step.serves || (server.TLS.Certificates == key) != step.serves {
			t.Errorf("after %s, the server is broken: %t, and names %v", step.event.Ref, server.Broken, server.TLS.Certificates.Slice())
		}
		if got := statusOf(m); !strings.Contains(got, step.programmed) {
			t.Errorf("after %s, no %q in:\n%s", step.event.Ref, step.programmed, got)
		}
	}
}

func TestHowListenersValidateClients(t *testing.T) {
	m := newMesh(t, inCluster(t, read(t, "testdata/cases/credentials.yaml")+"---\n"+read(t, "testdata/cases/listeners.yaml"))...)
	servers := slices.Concat(modelOf(m, "clients").Servers.Slice(), modelOf(m, "mixed").Servers.Slice())
	for name, want := range map[string]struct {
		clients      gateway.ClientValidation
		cas          int
		mesh, broken bool
	}{
		"plain": {}, "anyone": {},
		"default":  {clients: gateway.RequireValid, broken: true},
		"foreign":  {clients: gateway.RequireValid, broken: true},
		"no-ca":    {clients: gateway.RequireValid, broken: true},
		"mesh":     {clients: gateway.RequireValid, mesh: true},
		"fallback": {clients: gateway.InsecureFallback, cas: 1},
	} {
		got := servers[slices.IndexFunc(servers, func(s gateway.Server) bool { return s.Name == name })]
		if got.TLS.Clients != want.clients || len(got.TLS.ClientCAs.Slice()) != want.cas || got.TLS.Mesh != want.mesh || got.Broken != want.broken {
			t.Errorf("%s is %+v, want %+v", name, got, want)
		}
	}
}

func TestAClustersGatewayOutranksAFiles(t *testing.T) {
	front := func(port int) string {
		return object("Gateway", "front", fmt.Sprintf("gatewayClassName: fairway, listeners: [{name: web, port: %d, protocol: HTTP}]", port))
	}
	m := newMesh(t, append(meshtest.Records(t, front(81)), inCluster(t, front(80))...)...)
	if port := modelOf(m, "front").Servers.Slice()[0].Port; port != 80 || !strings.Contains(problemsOf(m), "the cluster has an object") {
		t.Errorf("it listens on %d, and reports: %s", port, problemsOf(m))
	}
}

// All routes have one Gateway, one hostname and one Service, which has a policy and takes a grant.
func TestANewRouteCostsTheSameAmongThousands(t *testing.T) {
	route := func(i int) string {
		return object("HTTPRoute", fmt.Sprint("r", i), fmt.Sprintf(
			"parentRefs: [{name: front}], hostnames: [example.com], rules: [{matches: [{path: {value: /%d}}], backendRefs: [{name: cart, namespace: shop, port: 443}]}]", i))
	}
	inShop := func(manifest string) string { return strings.Replace(manifest, "edge", "shop", 1) }
	v := viewtest.New(t, read(t, "testdata/common.yaml")+
		object("Gateway", "front", "gatewayClassName: fairway, listeners: [{name: web, port: 80, protocol: HTTP}]")+
		inShop(object("ReferenceGrant", "all", `from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: edge}], to: [{group: "", kind: Service}]`))+
		inShop(object("BackendTLSPolicy", "cart", `targetRefs: [{group: "", kind: Service, name: cart}], validation: {hostname: cart.example.com, wellKnownCACertificates: System}`)))
	var desired pmap.Map[*gatewaystate.Desired]
	v.Graph.Watch(func(c *incr.Ctx) {
		desired = status.Desired(c, v.Store)
		if reports := v.Store.Reports(c); reports.Len() > 0 {
			t.Errorf("%d objects have problems", reports.Len())
		}
	})
	var costs []int
	var routes int
	for _, size := range []int{30, 3000} {
		var many strings.Builder
		for ; routes < size; routes++ {
			many.WriteString(route(routes))
		}
		v.Apply(many.String())
		work, before := v.Graph.Work(), desired
		v.Apply(route(routes))
		routes++
		costs = append(costs, v.Graph.Work().Derivations+v.Graph.Work().Reads-work.Derivations-work.Reads)
		front, _ := desired.Get("Gateway edge/front")
		if changes := slices.Collect(pmap.Diff(before, desired)); len(changes) != 2 || int(front.Listeners[0].AttachedRoutes) != routes {
			t.Errorf("%d statuses changed, and %d of %d routes are attached; want only the route's and the Gateway's", len(changes), front.Listeners[0].AttachedRoutes, routes)
		}
	}
	if costs[0] == 0 || costs[1] > costs[0] {
		t.Errorf("it cost %d among 30 routes, and %d among 3,000", costs[0], costs[1])
	}
	t.Logf("derivations and reads: %v", costs)
}

func TestAShadowedRuleIsReportedWhateverTheOrderOfItsHeaders(t *testing.T) {
	route := func(name, first, second string) string {
		return object("HTTPRoute", name, fmt.Sprintf(
			"parentRefs: [{name: front}], rules: [{matches: [{headers: [{name: %s, value: x}, {name: %s, value: x}]}]}]", first, second))
	}
	m := newMesh(t, inCluster(t, object("Gateway", "front", "gatewayClassName: fairway, listeners: [{name: web, port: 80, protocol: HTTP}]")+
		route("a", "team", "user")+route("b", "user", "team"))...)
	if got := problemsOf(m); !strings.Contains(got, "the older HTTPRoute edge/a takes the same traffic") {
		t.Errorf("it reports: %s", got)
	}
}
