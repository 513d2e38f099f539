package serviceroute

import (
	"reflect"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// Consumers returns, sorted, the namespaces that may have routes of their own for a host.
func Consumers(host configstore.Host) []string {
	var found configstore.Exceptions
	AddExceptions(&found, host)
	slices.Sort(found.Namespaces)
	return slices.Compact(found.Namespaces)
}

// A Place is where a consumer's routes apply on one port of a service that has a waypoint.
type Place uint8

// The places. Only a caller with a sidecar can apply routes.
const (
	AtWaypoint Place = iota + 1
	AtCaller
)

// OfConsumer is [For] without the Service's own routes, and only for the ports whose routes apply in one place.
func OfConsumer(host configstore.Host, service *aggregate.Service, namespace string, rival *virtualservice.Object, place Place) *routemodel.Routes {
	if !canBeParent(service) || virtualservice.Names(rival, service.Hostname) || namespace == "" || len(configstore.ForHost[*gatewayapi.Route](host, namespace)) == 0 {
		return nil
	}
	return plans.Get(host.Ctx, host.Store, planKey{service, namespace, place}).routes
}

func (p plan) placeOf(c *incr.Ctx, s *configstore.Store, service *aggregate.Service, port registry.Port, routes []*gatewayapi.RouteObject) Place {
	alone := plan{routes: new(routemodel.Routes), losses: map[attachment]loss{}, bytesPerPort: p.bytesPerPort}
	alone.addPort(c, s, port, routes)
	if fitWaypoint(alone.routes, service) {
		return AtWaypoint
	}
	return AtCaller
}

// fitWaypoint reports whether a service's waypoint may apply a consumer's routes. They run after its policies
// and with its identity, so they must leave a request as it is, and send it to no other service or port.
func fitWaypoint(routes *routemodel.Routes, service *aggregate.Service) bool {
	return len(routes.TLS)+len(routes.TCP) == 0 && !slices.ContainsFunc(routes.HTTP, func(rule routemodel.HTTPRule) bool {
		forward := rule.Action.Forward
		if forward == nil {
			return false
		}
		own := routemodel.Destination{Host: service.Hostname, Port: rule.Client.Port}
		return editsRequest(rule.Action.Edits) || forward.Path != routemodel.PathRewrite{} || len(forward.Mirrors) > 0 ||
			slices.ContainsFunc(forward.Backends, func(b routemodel.Backend) bool { return b.Destination != own || editsRequest(b.Edits) })
	})
}

func editsRequest(edits routemodel.Edits) bool {
	return !reflect.DeepEqual(edits, routemodel.Edits{Response: edits.Response})
}
