package cluster

import (
	"cmp"
	"net/netip"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// UsesWaypoints reports whether the client sends a service's traffic to its waypoint. A waypoint itself
// does not, so that no route can lead in a circle.
func (c Client) UsesWaypoints() bool { return c.HBONE && !c.Waypoint }

// addressAtWaypoint returns the one by which the client asks a waypoint for the service. It has none if the
// waypoint would keep that address, and it need not be the one that the application dialled.
func (p Spec) addressAtWaypoint() (netip.AddrPort, bool) {
	port := p.Service.Port(p.Name.Port)
	switch {
	case p.Service.Owner.Resolution == registry.ResolveNone && (len(port.Addresses) != 1 || !port.Addresses[0].IsSingleIP()):
	case len(port.Addresses) > 0:
		return netip.AddrPortFrom(port.Addresses[0].Addr(), port.Number), true
	case len(port.Allocated) > 0:
		return netip.AddrPortFrom(port.Allocated[0], port.Number), true
	}
	return netip.AddrPort{}, false
}

func (p Spec) discoveryViaWaypoint() Discovery {
	if _, found := p.addressAtWaypoint(); !found {
		return Nowhere
	}
	return ByAssignment
}

// discoveryAtWaypoint keeps the address that a caller asked for, unless that could be the waypoint's own admin interface.
func (p Spec) discoveryAtWaypoint() Discovery {
	if gatewaystate.Reserved(cmp.Or(p.portOverride(), p.Name.Port)) {
		return Nowhere
	}
	return ByOriginalDestination
}

func waypointMembers(backends Backends) (members []*aggregate.Endpoint) {
	for i := range backends.Endpoints {
		e := &backends.Endpoints[i]
		if _, err := netip.ParseAddr(e.Address); err == nil && e.ServicePort == capture.TunnelPort && e.Health <= registry.Unhealthy {
			members = append(members, e)
		}
	}
	return members
}

// ToWorkloads returns a waypoint's cluster for the traffic that is addressed to pods.
func ToWorkloads(mesh *meshconfig.Config) *clusterv3.Cluster {
	c := hbone.InnerCluster(hbone.OriginateToWorkload)
	limit(c, nil, mesh)
	httpOptions(registry.ProtocolAuto, passthroughPool).apply(c)
	return c
}
