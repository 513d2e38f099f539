package enforcer

import (
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// waypointTCPPorts returns the ports, declared to be other than HTTP, on which a waypoint applies a policy for one of its targets.
func waypointTCPPorts(check *configstore.Checker, namespace string, target configstore.Target) (ports []uint16) {
	c, s := check.Ctx, check.Store
	add := func(service *aggregate.Service) {
		for _, port := range service.Ports {
			if port.Protocol != registry.ProtocolAuto && !port.Protocol.IsHTTP() {
				ports = append(ports, port.Number)
			}
		}
	}
	addServed := func(name registry.Waypoint) {
		for _, hostnames := range waypoint.Candidates(c, s, name) {
			for hostname := range hostnames.Keys() {
				if service := s.Registry.Resolve(c, hostname, aggregate.Client{Namespace: name.Namespace}); service != nil && waypoint.ForService(c, s, service).Name == name {
					add(service)
				}
			}
		}
	}
	switch name := (registry.Waypoint{Namespace: namespace, Name: target.Name}); {
	case waypoint.IsService(target):
		for _, service := range waypoint.ServicesOf(c, s, namespace, target) {
			add(service)
		}
	case target.Kind == gatewaystate.KindGateway && waypoint.Named(c, s, name) != nil:
		addServed(name)
	case target.Kind == gatewaystate.KindGatewayClass && gatewaystate.IsWaypointClass(target.Name):
		for _, gateway := range configstore.ByKey[*gatewayapi.Gateway](c, s, gatewayapi.WaypointsKey) {
			if gateway.Spec.Class == target.Name && (namespace == gateway.Namespace || namespace == s.Config.RootNamespace) {
				addServed(registry.Waypoint{Namespace: gateway.Namespace, Name: gateway.Name})
			}
		}
	}
	return ports
}
