package cluster

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// Backends are a service's endpoints, and what decides how a client uses each.
type Backends struct {
	Endpoints []aggregate.Endpoint // by service port
	Peers     peerauthn.Peers      // of the service's namespace
	From      Topology             // the client's
}

func (b Backends) acceptsMTLS(e *aggregate.Endpoint) bool {
	return mtls.Capable(e.Labels) && b.Peers.For(e.Labels).On(e.Port) != peerauthn.Disable
}

// members returns the endpoints that the client is told of.
func (p Spec) members(backends Backends) (members []*aggregate.Endpoint) {
	if p.ViaWaypoint {
		return waypointMembers(backends)
	}
	worst := registry.Unhealthy
	if p.outliers.GetMinHealthPercent() > 0 || p.Client.Proxyless || p.Discovery() == ByDNS {
		worst = registry.Healthy // in these cases a client might use an unready endpoint that it knows of
	}
	first, _ := slices.BinarySearchFunc(backends.Endpoints, p.Name.Port, func(e aggregate.Endpoint, port uint16) int { return cmp.Compare(e.ServicePort, port) })
	for i := first; i < len(backends.Endpoints) && backends.Endpoints[i].ServicePort == p.Name.Port; i++ {
		e := &backends.Endpoints[i]
		switch {
		case e.Health > worst || !p.inSubset(e):
		case p.Service.Owner.NodeLocal && (e.Node != backends.From.Node || e.Cluster != backends.From.Cluster):
		case p.Client.Proxyless && strings.HasPrefix(e.Address, "unix://"):
		case p.Client.Gateway && gatewaystate.ReachesProxy(e.Address, e.Port):
		default:
			members = append(members, e)
		}
	}
	return members
}

// SelectsNone reports whether the cluster needs endpoints, and none of its service's, ready or not, is in its subset.
func (p Spec) SelectsNone(endpoints []aggregate.Endpoint) bool {
	return p.Discovery() != ByOriginalDestination &&
		!slices.ContainsFunc(endpoints, func(e aggregate.Endpoint) bool { return e.ServicePort == p.Name.Port && p.inSubset(&e) })
}

// A group is the endpoints of one priority in one locality.
type group struct {
	priority  int
	locality  registry.Locality
	weight    uint32
	endpoints []*endpointv3.LbEndpoint
}

var meshTLSMetadata = &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{"envoy.transport_socket_match": meshTLSMatch}}

// Assignment returns the cluster's endpoints.
func (p Spec) Assignment(backends Backends) *endpointv3.ClusterLoadAssignment {
	assignment := &endpointv3.ClusterLoadAssignment{ClusterName: p.Name.String()}
	if p.Discovery() == Nowhere {
		return assignment
	}
	var groups []*group
	members, rank := p.members(backends), p.ranking(backends.From)
	for _, e := range members {
		priority := rank(e)
		i := slices.IndexFunc(groups, func(g *group) bool { return g.priority == priority && g.locality == e.Locality })
		if i < 0 {
			i, groups = len(groups), append(groups, &group{priority: priority, locality: e.Locality})
		}
		weight := min(e.Weight, math.MaxUint32/uint32(len(members))) // their sum must fit too
		groups[i].weight += weight
		groups[i].endpoints = append(groups[i].endpoints, p.endpoint(e, weight, backends))
	}
	groups = distribute(groups, p.locality().GetDistribute(), backends.From.Locality)
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.locality.String(), b.locality.String()))
	})

	var priority uint32 // they must be numbered without gaps
	for i, g := range groups {
		if i > 0 && g.priority != groups[i-1].priority {
			priority++
		}
		assignment.Endpoints = append(assignment.Endpoints, &endpointv3.LocalityLbEndpoints{
			Locality:            &corev3.Locality{Region: g.locality.Region, Zone: g.locality.Zone, SubZone: g.locality.Subzone},
			LbEndpoints:         g.endpoints,
			LoadBalancingWeight: wrapperspb.UInt32(g.weight),
			Priority:            priority,
		})
	}
	return assignment
}

func (p Spec) endpoint(e *aggregate.Endpoint, weight uint32, backends Backends) *endpointv3.LbEndpoint {
	var out *endpointv3.LbEndpoint
	if ip, tunnelled := p.tunnelTo(e); tunnelled {
		out = p.tunnelledEndpoint(e, ip)
	} else {
		out = endpointAt(e.Address, e.Port)
		if !p.Client.Proxyless && backends.acceptsMTLS(e) {
			out.Metadata = meshTLSMetadata
		}
	}
	out.HealthStatus, out.LoadBalancingWeight = corev3.HealthStatus_HEALTHY, wrapperspb.UInt32(weight)
	if e.Health != registry.Healthy {
		out.HealthStatus = corev3.HealthStatus_UNHEALTHY
	}
	out.Metadata = p.withWorkload(out.GetMetadata(), e)
	return out
}

func endpointAt(address string, port uint16) *endpointv3.LbEndpoint {
	return &endpointv3.LbEndpoint{
		HostIdentifier: &endpointv3.LbEndpoint_Endpoint{Endpoint: &endpointv3.Endpoint{Address: typed.Address(address, port)}},
	}
}
