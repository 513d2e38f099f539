package enforcer

import (
	"strconv"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// waypointTCPPorts returns the ports, declared to be other than HTTP, on which a waypoint applies a policy for one of its targets.
func waypointTCPPorts(check *configstore.Checker, namespace, scope string, target configstore.Target) (ports []uint16) {
	c, s := check.Ctx, check.Store
	add := func(set portSet) {
		for _, port := range set.All() {
			ports = append(ports, port)
		}
	}
	switch name := (registry.Waypoint{Namespace: namespace, Name: target.Name}); {
	case waypoint.IsService(target):
		for _, service := range waypoint.ServicesOf(c, s, namespace, target) {
			add(tcpPortsOf(service))
		}
	case target.Kind == gatewaystate.KindGateway && waypoint.Named(c, s, name) != nil:
		add(portsOfWaypoint.Get(c, s, name))
	case target.Kind == gatewaystate.KindGatewayClass && gatewaystate.IsWaypointClass(target.Name):
		add(portsOfClass.Get(c, s, classInScope{target.Name, scope}))
	}
	return ports
}

type portSet = pmap.Map[uint16]

func tcpPortsOf(service *aggregate.Service) (ports portSet) {
	for _, port := range service.Ports {
		if port.Protocol != registry.ProtocolAuto && !port.Protocol.IsHTTP() {
			ports = ports.With(strconv.Itoa(int(port.Number)), port.Number)
		}
	}
	return ports
}

type classInScope struct{ class, scope string }

type (
	waypointPortsSpec = incr.FoldSpec[registry.Waypoint, bool, portSet, portSet]
	classPortsSpec    = incr.FoldSpec[classInScope, *gatewayapi.GatewayObject, portSet, portSet]
)

var portsOfWaypoint = configstore.NewFold(func(s *configstore.Store) waypointPortsSpec {
	return waypointPortsSpec{
		Items: func(c *incr.Ctx, name registry.Waypoint) []pmap.Map[bool] { return waypoint.Candidates(c, s, name) },
		Map: func(c *incr.Ctx, name registry.Waypoint, hostname string, _ bool) portSet {
			service := s.Registry.Resolve(c, hostname, aggregate.Client{Namespace: name.Namespace})
			if service == nil || waypoint.ForService(c, s, service).Name != name {
				return portSet{}
			}
			return tcpPortsOf(service)
		},
		Equal: incr.Same[portSet], Reducer: incr.Union[registry.Waypoint, uint16],
	}
})

var portsOfClass = configstore.NewFold(func(s *configstore.Store) classPortsSpec {
	return classPortsSpec{
		Items: func(c *incr.Ctx, _ classInScope) []pmap.Map[*gatewayapi.GatewayObject] {
			return []pmap.Map[*gatewayapi.GatewayObject]{configstore.Group[*gatewayapi.Gateway](c, s, gatewayapi.WaypointsKey)}
		},
		Map: func(c *incr.Ctx, key classInScope, _ string, gateway *gatewayapi.GatewayObject) portSet {
			if gateway.Spec.Class != key.class || key.scope != aggregate.AllNamespaces && key.scope != gateway.Namespace || !s.Registry.Selected(c, gateway.Ref) {
				return portSet{}
			}
			return portsOfWaypoint.Get(c, s, registry.Waypoint{Namespace: gateway.Namespace, Name: gateway.Name})
		},
		Equal: incr.Same[portSet], Reducer: incr.Union[classInScope, uint16],
	}
})
