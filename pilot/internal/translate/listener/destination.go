package listener

import (
	"net/netip"

	xdscorev3 "github.com/cncf/xds/go/xds/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	setstatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/set_filter_state/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// A request whose host no service has may still be for one by the address that it was sent to.
// Routes cannot match that address, so listeners put what they know of it in filter state.

const reservedKey = "fairway.reserved"

var (
	destinationState = stateOf(cluster.DestinationKey, "envoy.network.ip", "%DOWNSTREAM_LOCAL_ADDRESS_WITHOUT_PORT%")
	noteDestination  = onAccept(destinationState)
	noteReserved     = onAccept(stateOf(reservedKey, "envoy.string", "true"))
)

func stateOf(key, factory, format string) *statev3.FilterStateValue {
	value := typed.FilterState(key, format)
	value.FactoryKey = factory
	if key == cluster.DestinationKey {
		value.SharedWithUpstream = statev3.FilterStateValue_ONCE
	}
	return value
}

func onAccept(value *statev3.FilterStateValue) *listenerv3.ListenerFilter {
	return listenerFilter("envoy.filters.listener.set_filter_state", &setstatev3.Config{OnAccept: []*statev3.FilterStateValue{value}})
}

// Reserved is [Builder.Outbound] on an address of a Kubernetes Service, which [WholePortRoutes] leave alone.
func (b *Builder) Reserved(at Socket, chains []Chain) *listenerv3.Listener {
	l := b.Outbound(at, chains)
	if len(l.GetListenerFilters()) > 0 {
		l.ListenerFilters = append([]*listenerv3.ListenerFilter{noteReserved}, l.GetListenerFilters()...)
	}
	return l
}

// AddressRoute returns a route, for the [UnknownHost], that takes the requests sent to some addresses.
func AddressRoute(addresses []netip.Addr, clusterName string) *routev3.Route {
	ranges := new(matcherv3.AddressMatcher)
	for _, address := range addresses {
		ranges.Ranges = append(ranges.Ranges, &xdscorev3.CidrRange{AddressPrefix: address.String(), PrefixLen: wrapperspb.UInt32(uint32(address.BitLen()))})
	}
	r := everyRequestTo(clusterName)
	r.Match.FilterState = []*matcherv3.FilterStateMatcher{{Key: cluster.DestinationKey, Matcher: &matcherv3.FilterStateMatcher_AddressMatch{AddressMatch: ranges}}}
	return r
}

// WholePortRoutes returns the routes of an [UnknownHost] on a port whose other connections all go to some targets.
func WholePortRoutes(targets []route.WeightedTarget, registryOnly bool) []*routev3.Route {
	reserved := UnknownHost(registryOnly).GetRoutes()[0]
	reserved.Match.FilterState = []*matcherv3.FilterStateMatcher{{Key: reservedKey, Matcher: &matcherv3.FilterStateMatcher_StringMatch{StringMatch: typed.Exact("true")}}}
	rest := everyRequestTo(targets[0].Cluster)
	if len(targets) > 1 {
		split := new(routev3.WeightedCluster)
		for _, target := range targets {
			split.Clusters = append(split.Clusters, &routev3.WeightedCluster_ClusterWeight{Name: target.Cluster, Weight: wrapperspb.UInt32(target.Weight)})
		}
		rest.GetRoute().ClusterSpecifier = &routev3.RouteAction_WeightedClusters{WeightedClusters: split}
	}
	return []*routev3.Route{reserved, rest}
}
