package review_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint/review"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
	"github.com/fairway-mesh/fairway/registry"
)

func policy(name, spec string) string {
	return viewtest.Object("AuthorizationPolicy", "shop/"+name, spec)
}

func service(name, ip, labels string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %[1]s, namespace: shop, labels: {%[3]s}},
  spec: {clusterIP: %[2]s, selector: {app: cart}, ports: [{name: http, port: 80, targetPort: 8080}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, metadata: {name: %[1]s, namespace: shop, labels: {kubernetes.io/service-name: %[1]s}},
  ports: [{name: http, port: 8080}], endpoints: [{addresses: [10.1.0.1], targetRef: {kind: Pod, name: cart}}]}`, name, ip, labels)
}

func gateway(takes string) string {
	return `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: gate, namespace: shop, labels: {istio.io/waypoint-for: ` + takes + `}},
  spec: {gatewayClassName: fairway-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}}`
}

const (
	bound = "istio.io/use-waypoint: gate"
	pod   = `{apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: shop, labels: {app: cart}, annotations: {ambient.istio.io/redirection: enabled}},
  spec: {containers: [{name: app}]}, status: {phase: Running, podIP: 10.1.0.1, conditions: [{type: Ready, status: "True"}]}}`
	boundNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {" + bound + "}}}"
	self           = "cluster.local/ns/shop/sa/gate"
)

func entry(name, more string) string {
	return viewtest.Object("ServiceEntry", "shop/"+name, "hosts: ["+name+".example], "+more+" ports: [{name: http, number: 80, protocol: HTTP}]")
}

func from(source string) string { return "rules: [{from: [{source: {" + source + "}}]}]" }

func TestProblems(t *testing.T) {
	admin := policy("admin", "targetRefs: [{kind: Service, name: cart}], action: DENY, rules: [{to: [{operation: {paths: [/admin]}}]}]")
	onlyWaypoint := policy("pods", from("principals: ["+self+"]"))
	for name, c := range map[string]struct {
		manifests []string
		want      []string // the object's name, and a part of the problem
	}{
		"a waypoint without policies":         {},
		"pods that admit anyone":              {[]string{admin}, []string{"cart: a call to a pod's IP"}},
		"pods that admit only the waypoint":   {[]string{admin, onlyWaypoint}, nil},
		"pods that refuse all others":         {[]string{admin, policy("pods", "action: DENY, "+from("notServiceAccounts: [gate]"))}, nil},
		"pods that admit one more":            {[]string{admin, policy("pods", from("principals: ["+self+", cluster.local/ns/ops/sa/x]"))}, []string{"cart: a pod's IP", "pods: no longer tells"}},
		"another port that is open":           {[]string{admin, onlyWaypoint, policy("metrics", "rules: [{to: [{operation: {ports: ['9090']}}]}]")}, nil},
		"pods that admit only the caller":     {[]string{policy("pods", from("principals: [cluster.local/ns/web/sa/web]"))}, []string{"pods: allow only the principal " + self}},
		"pods that refuse one caller":         {[]string{policy("pods", "action: DENY, "+from("namespaces: [web]"))}, []string{"pods: no longer tells callers apart"}},
		"pods that admit their own namespace": {[]string{policy("pods", from("namespaces: [shop]"))}, []string{"pods: no longer tells callers apart"}},
		"pods that admit any identity":        {[]string{policy("pods", from("principals: ['*']"))}, nil},
		"another Service of the same pods":    {[]string{admin, onlyWaypoint, service("twin", "10.96.0.2", bound)}, []string{"cart: twin.shop.svc.cluster.local has the same pods"}},
		"a waypoint for the pods too":         {[]string{admin, onlyWaypoint, gateway("all"), boundNamespace}, []string{"cart: also takes calls to its pods' IPs"}},
		"a missing waypoint":                  {[]string{strings.Replace(boundNamespace, "gate", "gone", 1)}, []string{"shop: there is no waypoint shop/gone"}},
		"a headless Service":                  {[]string{service("each", "None", bound)}, []string{"each: calls pass no waypoint"}},
		"a selector of the waypoint's pods": {
			[]string{policy("own", "selector: {matchLabels: {gateway.networking.k8s.io/gateway-name: gate}}")}, []string{"own: picks the pods of waypoint shop/gate"},
		},
		"another namespace's rule": {
			[]string{viewtest.Object("VirtualService", "web/own", "hosts: [cart.shop.svc.cluster.local], http: [{route: [{destination: {host: cart.shop.svc.cluster.local, subset: v1}}]}]")},
			[]string{"own: does not apply this rule", "own: the subset v1 has no effect"},
		},
		"entries with one address": {
			[]string{boundNamespace, entry("a", "addresses: [192.0.2.1],"), entry("b", "addresses: [192.0.2.1],")}, []string{"a: overlap those of", "b: overlap those of"},
		},
		"an entry within another's range": {
			[]string{boundNamespace, entry("a", "addresses: [192.0.2.1],"), entry("b", "addresses: [192.0.2.0/24],"), entry("c", "addresses: [192.0.3.1],")},
			[]string{"a: overlap those of", "b: cannot tell the waypoint", "b: overlap those of"},
		},
		"an entry without an address": {[]string{boundNamespace, entry("a", "")}, []string{"a: calls pass no waypoint"}},
		"an entry without an address that has the label": {
			[]string{strings.Replace(entry("a", ""), "namespace: shop", "namespace: shop, labels: {"+bound+"}", 1)}, []string{"a: sidecars and gateways refuse the calls"},
		},
		"an entry with a workload's address": {
			[]string{gateway("all"), boundNamespace, entry("a", "addresses: [192.0.2.1],"), viewtest.Object("WorkloadEntry", "shop/vm", "address: 192.0.2.1")},
			[]string{"a: skips this entry's policies"},
		},
		"a waypoint for workloads only": {[]string{
			gateway("workload"), boundNamespace, service("cart", "10.96.0.1", ""), onlyWaypoint,
			policy("none", "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: gate}]"),
		}, []string{"cart: the calls to this service pass none"}},
		"a route from another service": {[]string{
			admin, onlyWaypoint, boundNamespace,
			viewtest.Object("ServiceEntry", "shop/front", "hosts: [front.example], addresses: [192.0.2.1], ports: [{name: http, number: 80, protocol: HTTP}]"),
			viewtest.Object("VirtualService", "shop/front", "hosts: [front.example], http: [{route: [{destination: {host: cart}}]}]"),
		}, []string{"cart: the routes of front.example lead straight"}},
		"a route to a Service of the same pods": {[]string{
			admin, onlyWaypoint, service("twin", "10.96.0.2", ""),
			strings.Replace(entry("front", "addresses: [192.0.2.1],"), "namespace: shop", "namespace: shop, labels: {"+bound+"}", 1),
			viewtest.Object("VirtualService", "shop/front", "hosts: [front.example], http: [{route: [{destination: {host: twin}}]}]"),
		}, []string{"cart: the routes of front.example lead straight"}},
		"a headless Service in a namespace with a waypoint": {[]string{
			boundNamespace, service("each", "None", ""), onlyWaypoint,
			policy("none", "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: gate}]"),
		}, []string{"each: pass no waypoint, and skip AuthorizationPolicy shop/none"}},
		"pods that admit one more, by an alias of the trust domain": {
			[]string{admin, policy("pods", from("principals: ["+self+", old.example/ns/ops/sa/x]"))}, []string{"cart: a pod's IP", "pods: no longer tells"},
		},
		"pods that admit the waypoint by that alias": {[]string{admin, policy("pods", from("principals: [old.example/ns/shop/sa/gate]"))}, nil},
		"pods that admit the end of a name": {
			[]string{admin, policy("pods", from("principals: ["+self+", '*-admin']"))}, []string{"cart: a pod's IP", "pods: no longer tells"},
		},
		"a gateway's TLS": {[]string{`{apiVersion: gateway.networking.k8s.io/v1, kind: BackendTLSPolicy, metadata: {name: tls, namespace: shop}, spec: {
  targetRefs: [{group: "", kind: Service, name: cart}], validation: {hostname: cart.example, wellKnownCACertificates: System}}}`}, []string{"cart: has gateways send TLS to port 80"}},
		"a gateway's subset": {
			[]string{viewtest.Object("VirtualService", "shop/edge", "hosts: [a.example], gateways: [edge], http: [{route: [{destination: {host: cart, subset: v1}}]}]")},
			[]string{"edge: the subset v1 has no effect"},
		},
		"a match by the caller's labels": {
			[]string{viewtest.Object("VirtualService", "shop/own", "hosts: [cart], http: [{match: [{sourceLabels: {a: b}}], route: [{destination: {host: cart, subset: v1}}]}]")},
			[]string{"own: never hold at waypoint shop/gate"},
		},
		"a consumer's rewrite": {[]string{`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: own, namespace: web}, spec: {
  parentRefs: [{group: "", kind: Service, name: cart, namespace: shop}], rules: [{backendRefs: [{name: cart, namespace: shop, port: 80}],
  filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: /admin}}}]}]}}`}, []string{"own: has no effect on ambient callers"}},
	} {
		t.Run(name, func(t *testing.T) {
			manifests := append([]string{gateway("service"), pod, service("cart", "10.96.0.1", bound)}, c.manifests...)
			var records []registry.Record
			for _, manifest := range manifests {
				records = append(records, meshtest.Records(t, "---\n"+manifest)...)
			}
			problems := map[registry.Ref][]registry.Problem{}
			meshtest.New(meshtest.Config(t, "trustDomainAliases: [old.example]"), records...).Read(func(c *incr.Ctx, s *mesh.State) { review.AddProblems(c, s.Store, problems) })
			var got []string
			for ref, all := range problems {
				for _, p := range all {
					got = append(got, ref.Name+": "+p.String())
				}
			}
			slices.Sort(got)
			if !slices.EqualFunc(got, c.want, func(got, want string) bool {
				name, part, _ := strings.Cut(want, ": ")
				return strings.HasPrefix(got, name+": ") && strings.Contains(got, part)
			}) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestARuleThatNeedsHTTPIsReportedOnAWaypointsTCPPort(t *testing.T) {
	for _, target := range []string{"kind: Service, name: cart", "group: gateway.networking.k8s.io, kind: Gateway, name: gate",
		"group: gateway.networking.k8s.io, kind: GatewayClass, name: fairway-waypoint"} {
		manifests := []string{
			gateway("service"), strings.ReplaceAll(service("cart", "10.96.0.1", bound), "name: http", "name: tcp"),
			policy("tokens", "targetRefs: [{"+target+"}], "+from("requestPrincipals: ['*']")),
		}
		problems := meshtest.New(meshtest.Config(t, ""), meshtest.Records(t, "---\n"+strings.Join(manifests, "\n---\n"))...).Problems()
		if got := fmt.Sprint(problems); !strings.Contains(got, "TCP port 80") {
			t.Errorf("with the target %s: %s", target, got)
		}
	}
}

func TestPoliciesAreEvaluatedOnceForAllReplicas(t *testing.T) {
	allocations := func(replicas int, policies ...string) float64 {
		manifests, endpoints := append(slices.Clone(policies), gateway("service")), ""
		for i := range replicas {
			name, ip := fmt.Sprint("name: cart", i), fmt.Sprint("10.1.1.", i+1)
			manifests = append(manifests, strings.NewReplacer("name: cart", name, "10.1.0.1", ip).Replace(pod))
			endpoints += "{addresses: [" + ip + "], targetRef: {kind: Pod, " + name + "}}, "
		}
		cart, _, _ := strings.Cut(service("cart", "10.96.0.1", bound), "endpoints: ")
		manifests = append(manifests, cart+"endpoints: ["+endpoints+"]}")
		m := meshtest.New(meshtest.Config(t, ""), meshtest.Records(t, "---\n"+strings.Join(manifests, "\n---\n"))...)
		return testing.AllocsPerRun(3, func() {
			m.Read(func(c *incr.Ctx, s *mesh.State) {
				review.AddProblems(c, s.Store, map[registry.Ref][]registry.Problem{})
			})
		})
	}
	pods := policy("pods", from("namespaces: [shop, a, b, c, d, e, f, g]"))
	one, many := allocations(1, pods)-allocations(1), allocations(50, pods)-allocations(50)
	if many > 5*one {
		t.Errorf("a policy costs %v allocations with one replica, and %v with 50", one, many)
	}
}
