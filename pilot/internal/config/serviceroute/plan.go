package serviceroute

import (
	"reflect"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

type planKey struct {
	service  *aggregate.Service
	consumer string // empty for the clients of namespaces that have no routes of their own

	place Place // zero for a service without a waypoint
}

// A plan is the outcome for every port of one service.
type plan struct {
	routes *routemodel.Routes // nil if none applies
	losses map[attachment]loss
	// bytesPerPort bounds what the proxies of other namespaces are made to hold.
	bytesPerPort int
}

// An attachment is one route on one port.
type attachment struct {
	route registry.Ref
	port  uint16
}

// A loss is what another route takes from an attachment.
type loss struct {
	winner registry.Ref
	field  string // of the first rule that loses a match, or empty if the whole route loses
	// overLimit says that the rule lost to the limit on a Service's routes, and to no winner.
	overLimit bool
}

var plans = configstore.NewMemo(newPlan, func(a, b plan) bool { return reflect.DeepEqual(a, b) })

// kindOrder is the Gateway API's ranking of kinds that ask for one port.
var kindOrder = []string{gatewaystate.KindGRPCRoute, gatewaystate.KindHTTPRoute, gatewaystate.KindTLSRoute, gatewaystate.KindTCPRoute}

func newPlan(c *incr.Ctx, s *configstore.Store, key planKey) plan {
	p := plan{routes: new(routemodel.Routes), losses: map[attachment]loss{}, bytesPerPort: s.Config.Limits.RouteBytes / max(1, len(key.service.Ports))}
	host, applies := s.Host(c, key.service.Hostname), false
	for _, port := range key.service.Ports {
		var routes []*gatewayapi.RouteObject
		if key.consumer != "" {
			routes = attached(host, key.consumer, port.Port)
		}
		if len(routes) == 0 && key.place == 0 {
			routes = attached(host, gatewayapi.Producers, port.Port)
		}
		if len(routes) > 0 && (key.place == 0 || key.place == p.placeOf(c, s, key.service, port.Port, routes)) {
			p.addPort(c, s, port.Port, routes)
			applies = true
		}
	}
	if !applies {
		p.routes = nil
	}
	return p
}

// attached returns the routes of a partition that ask for a port and can serve it, the oldest first.
func attached(host configstore.Host, partition string, port registry.Port) (routes []*gatewayapi.RouteObject) {
	for _, route := range configstore.ForHost[*gatewayapi.Route](host, partition) {
		asks := func(parent gatewayapi.ParentRef) bool { return parent.Hostname == host.Name && selects(parent, port) }
		if carries(port, route.Spec.Kind) && slices.ContainsFunc(route.Spec.Parents, asks) {
			routes = append(routes, route.Object)
		}
	}
	return routes
}

func selects(parent gatewayapi.ParentRef, port registry.Port) bool {
	return (parent.Port == 0 || parent.Port == port.Number) && (parent.Section == "" || parent.Section == port.Name)
}

// carries reports whether a port has the traffic that a kind of route is for.
func carries(port registry.Port, kind string) bool {
	switch kind {
	case gatewaystate.KindHTTPRoute, gatewaystate.KindGRPCRoute:
		return port.Protocol.IsHTTP() || port.Protocol == registry.ProtocolAuto
	case gatewaystate.KindTLSRoute:
		return port.Protocol == registry.ProtocolTLS
	}
	return !port.Protocol.IsHTTP()
}
