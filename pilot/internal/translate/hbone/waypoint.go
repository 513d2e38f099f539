package hbone

import (
	"net/netip"
	"strings"

	xdscorev3 "github.com/cncf/xds/go/xds/core/v3"
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	setstatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/set_filter_state/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// WaypointEndpoint is an [Endpoint] that dials a waypoint's pod, and asks it for a target.
func WaypointEndpoint(pod netip.Addr, target netip.AddrPort, identities []string) *endpointv3.LbEndpoint {
	at := netip.AddrPortFrom(pod, capture.TunnelPort)
	out := Endpoint(at, identities)
	out.GetEndpoint().GetAddress().GetEnvoyInternalAddress().EndpointId += "/" + target.String()
	out.Metadata.FilterMetadata[originalDst].Fields["local"] = structpb.NewStringValue(target.String())
	out.Metadata.FilterMetadata[namespace].Fields[waypointKey] = structpb.NewStringValue(at.String())
	return out
}

// WaypointTerminator is the [Terminator] of a waypoint, whose routes are [WaypointRoutes].
func WaypointTerminator(mesh *meshconfig.Config) *listenerv3.FilterChain {
	return terminator(mesh, true)
}

// WaypointRoutes returns a waypoint's route configuration without its virtual hosts. Their domains have ports.
func WaypointRoutes() *routev3.RouteConfiguration {
	return &routev3.RouteConfiguration{Name: Terminate, ValidateClusters: wrapperspb.Bool(false)}
}

// RangeRoute is a [Route] for the addresses of a range only, which no domain can express.
func RangeRoute(within netip.Prefix, port uint16, inner string) *routev3.Route {
	r := Route(port, inner)
	ranges := []*xdscorev3.CidrRange{{AddressPrefix: within.Addr().String(), PrefixLen: wrapperspb.UInt32(uint32(within.Bits()))}}
	r.Match.FilterState = []*matcherv3.FilterStateMatcher{{
		Key: targetKey, Matcher: &matcherv3.FilterStateMatcher_AddressMatch{AddressMatch: &matcherv3.AddressMatcher{Ranges: ranges}},
	}}
	return r
}

// FromNamespace returns a copy of an inner chain's route that is only for the callers of a namespace.
func FromNamespace(r *routev3.Route, namespace string) *routev3.Route {
	r = proto.CloneOf(r)
	r.Match.FilterState = append(r.Match.FilterState, &matcherv3.FilterStateMatcher{
		Key: PeerKey, Matcher: &matcherv3.FilterStateMatcher_StringMatch{StringMatch: typed.Contains("/ns/" + namespace + "/sa/")},
	})
	return r
}

// A waypoint has the same chains for all the pods that are called by their own addresses. Who must answer
// there travels with the connection:
//
//	route of the pod's address ─► [WorkloadCluster] ─► [NoteWorkload], chain ─► [WorkloadOriginator]

// OriginateToWorkload names the [WorkloadOriginator], and its [InnerCluster].
const OriginateToWorkload = Originate + "_workload"

const workloadNamesKey = "fairway.workload_names"

// WorkloadCluster returns the way to an [Inner] listener for the pods that must prove one of some identities.
// Without any, they are connected to in plaintext.
func WorkloadCluster(inner string, identities []string) *clusterv3.Cluster {
	c := InnerCluster(inner)
	if len(identities) == 0 {
		return c
	}
	only := endpointAt(inner, "")
	only.Metadata = &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{
		namespace: {Fields: map[string]*structpb.Value{identityKey: structpb.NewStringValue(strings.Join(identities, ","))}},
	}}
	c.Name += "|" + strings.TrimPrefix(identities[0], "spiffe://")
	c.LoadAssignment, c.TransportSocket = assignmentOf(c.GetName(), only), internalSocket(plaintext, namespace)
	return c
}

// NoteWorkload goes first in the chains behind a [WorkloadCluster].
var NoteWorkload = typed.NetworkFilter(typed.SetFilterState, &setstatev3.Config{OnNewConnection: []*statev3.FilterStateValue{
	PoolByDestination, shared(workloadNamesKey, "%DYNAMIC_METADATA("+namespace+":"+identityKey+")%"),
}})

// WorkloadOriginator returns the listener that connects to what [NoteWorkload] has noted. It has the cluster
// direct, which keeps the original destination, for the pods without a tunnel.
func WorkloadOriginator(direct string) *listenerv3.Listener {
	return computedOriginator(OriginateToWorkload, "string(filter_state['"+poolKey+"'])", "string(filter_state['"+workloadNamesKey+"'])", direct)
}
