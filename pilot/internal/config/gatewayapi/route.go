package gatewayapi

import (
	"fmt"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel/gatewayrules"
	"github.com/fairway-mesh/fairway/registry"
)

// A Route is what a route of any kind says.
type Route struct {
	Kind      string
	Parents   []ParentRef
	Hostnames []string
	Rules     *gatewayrules.Rules // none for a UDPRoute
	Matches   []Match
	Review
}

// A ParentRef names what a route is to attach to.
type ParentRef struct {
	// Object is a Gateway, a ListenerSet or a Service. It has no Kind if it is anything else.
	gatewaystate.Object
	Section string
	Port    uint16
	// Hostname is set for a Service.
	Hostname string

	Field   string
	Written gatewayv1.ParentReference
}

const maxHostnames = 16

func newHTTPRoute(f validate.Field, spec *gatewayv1.HTTPRouteSpec) *Route {
	f.At("hostnames").AtMost(len(spec.Hostnames), maxHostnames, "items")
	return newRoute(f, gatewaystate.KindHTTPRoute, spec.CommonRouteSpec, spec.Hostnames).with(f, gatewayrules.HTTP(spec.Rules, f.Unreadable))
}

func newGRPCRoute(f validate.Field, spec *gatewayv1.GRPCRouteSpec) *Route {
	f.At("hostnames").AtMost(len(spec.Hostnames), maxHostnames, "items")
	return newRoute(f, gatewaystate.KindGRPCRoute, spec.CommonRouteSpec, spec.Hostnames).with(f, gatewayrules.GRPC(spec.Rules, f.Unreadable))
}

// newTLSRoute takes a route without hostnames, as the API's older versions do.
func newTLSRoute(f validate.Field, spec *gatewayv1.TLSRouteSpec) *Route {
	f.At("hostnames").AtMost(len(spec.Hostnames), 1024, "items")
	return newRoute(f, gatewaystate.KindTLSRoute, spec.CommonRouteSpec, spec.Hostnames).with(f, gatewayrules.TLS(spec.Rules, f.Unreadable))
}

func newTCPRoute(f validate.Field, spec *gatewayv1.TCPRouteSpec) *Route {
	return newRoute(f, gatewaystate.KindTCPRoute, spec.CommonRouteSpec, nil).with(f, gatewayrules.TCP(spec.Rules, f.Unreadable))
}

func newUDPRoute(f validate.Field, spec *gatewayv1.UDPRouteSpec) *Route {
	r := newRoute(f, gatewaystate.KindUDPRoute, spec.CommonRouteSpec, nil)
	r.Rules = &gatewayrules.Rules{}
	r.Fault = NewFault(gatewayv1.RouteReasonUnsupportedValue, "kind", r.Kind,
		"this kind is not implemented, so the object has no effect", "expose UDP with a Service of type LoadBalancer").As(registry.Unsupported)
	r.Problems = []registry.Problem{r.Fault.Problem}
	return r
}

func newRoute(f validate.Field, kind string, spec gatewayv1.CommonRouteSpec, hostnames []gatewayv1.Hostname) *Route {
	const most = 32
	r := &Route{Kind: kind}
	f.At("parentRefs").AtMost(len(spec.ParentRefs), most, "items")
	for i, written := range spec.ParentRefs[:min(len(spec.ParentRefs), most)] {
		r.Parents = append(r.Parents, newParentRef(f.At("parentRefs").Item(i), i, written))
	}
	for i, name := range hostnames {
		r.Hostnames = append(r.Hostnames, hostname(f.At("hostnames").Item(i), name))
	}
	f.At("useDefaultGateways").Ignored(spec.UseDefaultGateways == gatewayv1.GatewayDefaultScopeAll)
	return r
}

// with adds the rules. What cannot be read of one fails only that rule.
func (r *Route) with(f validate.Field, rules *gatewayrules.Rules) *Route {
	r.Rules, r.Problems, r.Matches = rules, slices.Clip(rules.Problems), matchesOf(rules)
	for _, p := range f.Unreadable {
		if strings.HasPrefix(p.Field, "spec.rules[") {
			r.confined = append(r.confined, p)
		}
	}
	return r
}

func newParentRef(f validate.Field, i int, written gatewayv1.ParentReference) ParentRef {
	ref := ParentRef{Field: fmt.Sprintf("spec.parentRefs[%d]", i), Written: written, Section: valueOr(written.SectionName, "")}
	ref.Namespace, ref.Name = valueOr(written.Namespace, f.Meta.Namespace), required(f.At("name"), written.Name, "name the parent")
	if written.Port != nil {
		ref.Port = port(f.At("port"), *written.Port)
	}
	switch group, kind := valueOr(written.Group, Group), valueOr(written.Kind, gatewaystate.KindGateway); {
	case group == Group && (kind == gatewaystate.KindGateway || kind == gatewaystate.KindListenerSet),
		isCore(group) && kind == registry.KindService:
		ref.Kind = kind
	}
	if ref.Kind == registry.KindService {
		ref.Hostname = f.ServiceHostname(ref.Name, ref.Namespace)
	}
	return ref
}

func isCore(group string) bool { return group == "" || group == "core" }

// Producers is the partition of the routes that are in their Service's own namespace. A route of
// another is in the partition of that name, and for that namespace's clients only.
const Producers = "*"

// routeHosts files a valid route under the Services that are its parents.
func routeHosts(_ *meshconfig.Config, o *RouteObject) (keys []configstore.HostKey) {
	for _, parent := range o.Spec.Parents {
		if parent.Hostname == "" || hostmatch.IsWildcard(parent.Hostname) || o.Spec.Fault != nil {
			continue
		}
		key := configstore.HostKey{Host: parent.Hostname, Partition: o.Namespace}
		if parent.Namespace == o.Namespace {
			key.Partition = Producers
		}
		keys = append(keys, key)
	}
	return keys
}

func routeKeys(o *RouteObject) (keys []configstore.Key) {
	for _, parent := range o.Spec.Parents {
		keys = append(keys, ChildKey(parent.Object))
	}
	for _, ref := range o.Spec.Rules.Backends {
		keys = append(keys, backendKey(o, ref))
	}
	return append(keys, matchKeys(o)...)
}
