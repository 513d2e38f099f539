package gatewayapi_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

func object(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: gateway.networking.k8s.io/v1, kind: %s, metadata: {name: %s, namespace: shop}, spec: {%s}}", kind, name, spec)
}

// reviewOf reads an object as a cluster's is read, which keeps it even if it has unknown fields.
func reviewOf(t *testing.T, kindName, spec string) gatewayapi.Review {
	t.Helper()
	all := gatewayapi.Kinds("cluster.local", gatewayapi.Checks{}, gatewayapi.Checks{})
	kind := all[slices.IndexFunc(all, func(k kinds.Kind) bool { return k.Name == kindName })]
	documents, err := manifest.Parse("case.yaml", []byte("---\n"+object(kindName, "case", spec)))
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := kind.Decode(documents[0].JSON)
	if err != nil {
		t.Fatal(err)
	}
	switch value, _ := kind.Convert(decoded); o := value.(type) {
	case *gatewayapi.GatewayObject:
		return o.Spec.Review
	case *gatewayapi.RouteObject:
		return o.Spec.Review
	default:
		return value.(*gatewayapi.PolicyObject).Spec.Review
	}
}

func TestAnUnknownFieldThatCouldRestrictFailsClosed(t *testing.T) {
	const (
		gateway = "gatewayClassName: fairway, listeners: [{name: web, port: 80, protocol: HTTP, %s}]"
		policy  = `targetRefs: [{group: "", kind: Service, name: cart}], validation: {hostname: a.example.com, wellKnownCACertificates: System, %s}`
	)
	for _, c := range []struct {
		kind, spec string
		refused    bool
	}{
		{"Gateway", fmt.Sprintf(gateway, "novel: true"), false},
		{"Gateway", fmt.Sprintf(gateway, "allowedRoutes: {novel: true}"), true},
		{"Gateway", fmt.Sprintf(gateway, "") + ", tls: {frontend: {default: {novel: true}}}", true},
		{"HTTPRoute", "parentRefs: [{name: front}], novel: true", false},
		{"HTTPRoute", "parentRefs: [{name: front, novel: true}]", true},
		{"BackendTLSPolicy", fmt.Sprintf(policy, "") + ", novel: true", false},
		{"BackendTLSPolicy", fmt.Sprintf(policy, "novel: true"), true},
	} {
		review := reviewOf(t, c.kind, c.spec)
		if len(review.Problems) != 1 || (review.Fault != nil) != c.refused || (review.Ignored != nil) == c.refused {
			t.Errorf("%s: %+v; want one problem, and refused to be %t", c.spec, review, c.refused)
		}
	}
}

func TestWhatAPortsPolicyResolvesTo(t *testing.T) {
	v := viewtest.New(t,
		viewtest.Object("Service", "shop/cart", "ports: [{name: https, port: 443}, {name: admin, port: 8443}]"),
		object("BackendTLSPolicy", "all", `targetRefs: [{group: "", kind: Service, name: cart}], validation: {hostname: a.example.com, wellKnownCACertificates: System}`),
		object("BackendTLSPolicy", "port", `targetRefs: [{group: "", kind: Service, name: cart, sectionName: admin}], validation: {hostname: b.example.com,
  subjectAltNames: [{type: URI, uri: "spiffe://example.com/cart"}],
  caCertificateRefs: [{group: "", kind: ConfigMap, name: absent}, {group: "", kind: ConfigMap, name: ca}]}`))
	ca := credential.Name{Kind: credential.KindConfigMap, Namespace: "shop", Name: "ca"}
	v.Gateways.Put(registry.Ref{Kind: ca.Kind, Namespace: ca.Namespace, Name: ca.Name}, &credential.Value{Roots: "roots"})
	named := func(name string) gatewaystate.Object {
		return gatewaystate.Object{Kind: gatewaystate.KindBackendTLSPolicy, Namespace: "shop", Name: name}
	}
	for port, want := range map[uint16]*gatewayapi.BackendTLS{
		443:  {Policy: named("all"), SNI: "a.example.com", DNSNames: []string{"a.example.com"}, System: true},
		8443: {Policy: named("port"), SNI: "b.example.com", URIs: []string{"spiffe://example.com/cart"}, CAs: []credential.Name{ca}},
	} {
		v.Graph.Query(func(c *incr.Ctx) {
			service := v.Registry.Resolve(c, "cart.shop.svc.cluster.local", aggregate.Client{})
			if diff := cmp.Diff(want, gatewayapi.BackendTLSFor(c, v.Store, service, port)); diff != "" {
				t.Errorf("port %d (-want +got):\n%s", port, diff)
			}
		})
	}
}
