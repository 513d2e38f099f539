package route_test

import (
	"slices"
	"testing"

	faultv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/fault/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
)

// FuzzServedRoutesAreValid holds validation to its promise: what it lets through, Envoy's API allows.
// It mutates the wire form, in which far more changes are still a VirtualService than in JSON.
func FuzzServedRoutesAreValid(f *testing.F) {
	for _, routes := range []string{
		`"http": [{"match": [{"uri": {"regex": "/a+"}, "headers": {"a": {"prefix": "b"}}, "withoutHeaders": {"c": {"exact": ""}}, "queryParams": {"q": {}}}],
			"redirect": {"uri": "/b", "authority": "b", "scheme": "https", "port": 1, "redirectCode": 302}}, {"directResponse": {"status": 200, "body": {"string": "a"}}}]`,
		`"http": [{"route": [{"destination": {"host": "a"}, "weight": 1, "headers": {"request": {"set": {"host": "b", "a": "%"}, "remove": ["c"]}}},
			{"destination": {"host": "b"}, "weight": 2}], "rewrite": {"uriRegexRewrite": {"match": "(a)", "rewrite": "\\1"}, "authority": "a"},
			"timeout": "1s", "retries": {"attempts": 1, "retryOn": "503,reset", "backoff": "1s", "perTryTimeout": "1s"}, "mirror": {"host": "a"},
			"fault": {"delay": {"fixedDelay": "1s", "percentage": {"value": 1}}, "abort": {"httpStatus": 500}}, "corsPolicy": {"allowOrigins": [{"prefix": "a"}]}}]`,
		`"tls": [{"match": [{"sniHosts": ["a.b"], "destinationSubnets": ["10.0.0.0/8"]}], "route": [{"destination": {"host": "a"}}]}],
			"tcp": [{"route": [{"destination": {"host": "a"}}]}]`,
	} {
		seed := new(networking.VirtualService)
		if err := protojson.Unmarshal([]byte(`{"hosts": ["*.b"], `+routes+`}`), seed); err != nil {
			f.Fatal(err)
		}
		wire, _ := proto.Marshal(seed)
		f.Add(wire)
	}
	all := config.Kinds("cluster.local")
	kind := all[slices.IndexFunc(all, func(k kinds.Kind) bool { return k.Name == "VirtualService" })]

	f.Fuzz(func(t *testing.T, wire []byte) {
		spec := new(networking.VirtualService)
		if proto.Unmarshal(wire, spec) != nil {
			return
		}
		if value, _ := kind.Convert(kinds.Object{Spec: spec}); value != nil {
			routes := virtualservice.Compile(value.(*virtualservice.Object), virtualservice.Mesh, func(*networking.Delegate) *virtualservice.Object { return nil })
			checkRoutes(t, routes, false)
			checkRoutes(t, routes, true)
		}
	})
}

func checkRoutes(t *testing.T, routes *routemodel.Routes, proxyless bool) {
	c := route.Context{Port: 80, Proxyless: proxyless, Destination: func(d routemodel.Destination) route.Target { return route.Target{Cluster: d.Host} }}
	for _, r := range route.HTTP(routes.HTTP, c) {
		if err := r.ValidateAll(); err != nil {
			t.Errorf("%v: %v", r, err)
		}
		if fault := new(faultv3.HTTPFault); r.GetTypedPerFilterConfig()[route.FaultFilter].UnmarshalTo(fault) == nil {
			if err := fault.ValidateAll(); err != nil {
				t.Errorf("%v: %v", fault, err)
			}
		}
	}
	for _, r := range append(route.L4(routes.TLS, c), route.L4(routes.TCP, c)...) {
		if len(r.Targets) == 0 {
			t.Errorf("%v leads nowhere", r)
		}
	}
}
