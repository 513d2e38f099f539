package hbone

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// Behind a headless Service the application picks the pod. Envoy cannot pick an endpoint by the address
// that was dialled, nor send an original destination to an internal listener. So such a cluster has one
// endpoint, a listener that looks the address up in that endpoint's metadata.

const (
	originateDialled = Originate + "_dialled"
	portKey          = "port"
	poolKey          = "fairway.pool"
	byAddressKey     = "by_address"
)

// Destinations say who must answer at each address that an application may dial.
type Destinations struct {
	Port       uint16
	Identities map[netip.Addr][]string
	Otherwise  []string // with none, any other address is connected to without a tunnel
}

// Apply makes a cluster that would keep the original destination go by d. Its sockets stay in use, within
// the tunnel if there is one.
func (d Destinations) Apply(c *clusterv3.Cluster) {
	byAddress := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	for address, identities := range d.Identities {
		byAddress.Fields[netip.AddrPortFrom(address, 0).String()] = structpb.NewStringValue(strings.Join(identities, ",")) // as Envoy prints an IP in filter state
	}
	only := endpointAt(originateDialled, "")
	only.Metadata = &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{namespace: {Fields: map[string]*structpb.Value{
		portKey:      structpb.NewStringValue(strconv.Itoa(int(d.Port))),
		byAddressKey: structpb.NewStructValue(byAddress),
		"otherwise":  structpb.NewStringValue(strings.Join(d.Otherwise, ",")),
	}}}}
	c.ClusterDiscoveryType, c.LbPolicy, c.LbConfig, c.OutlierDetection = nil, clusterv3.Cluster_ROUND_ROBIN, nil, nil
	c.LoadAssignment = assignmentOf(c.GetName(), only)
	// A pool keeps the filter state of its first connection, and an IP there does not set pools apart.
	c.ConnectionPoolPerDownstreamConnection = true
	c.TransportSocket = internalSocket(cmp.Or(c.GetTransportSocket(), plaintext), namespace)
	for _, match := range c.GetTransportSocketMatches() {
		match.TransportSocket = internalSocket(match.GetTransportSocket(), namespace)
	}
}

func assignmentOf(cluster string, only *endpointv3.LbEndpoint) *endpointv3.ClusterLoadAssignment {
	return &endpointv3.ClusterLoadAssignment{ClusterName: cluster, Endpoints: []*endpointv3.LocalityLbEndpoints{{LbEndpoints: []*endpointv3.LbEndpoint{only}}}}
}

// PoolByDestination must be set by a TCP proxy that leads to such a cluster. Unlike HTTP's, its pools are
// not kept for each downstream connection.
var PoolByDestination = shared(poolKey, "%DOWNSTREAM_LOCAL_ADDRESS%")

// DialledOriginator returns the listener behind [Destinations]. It finds the dialled IP in the filter state
// of that key, and has the cluster direct, which keeps the original destination, for those without a tunnel.
func DialledOriginator(destinationKey, direct string) *listenerv3.Listener {
	known, dialled := "metadata.filter_metadata['"+namespace+"']", "string(filter_state['"+destinationKey+"'])"
	names := fmt.Sprintf("(%[1]s in %[2]s.%[3]s ? %[2]s.%[3]s[%[1]s] : %[2]s.otherwise)", dialled, known, byAddressKey)
	return computedOriginator(originateDialled, "("+dialled+" + '/').replace(':0/', ':' + "+known+"."+portKey+")", names, direct)
}

// computedOriginator returns a listener that has its destination and the expected names from two CEL
// expressions. Without names it connects by the cluster direct.
func computedOriginator(name, address, names, direct string) *listenerv3.Listener {
	const addressKey = "envoy.network.transport_socket.original_dst_address"
	set := func(key, expression string) *statev3.FilterStateValue {
		value := typed.FilterState(key, "%CEL("+expression+")%")
		value.SkipIfEmpty = true
		return typed.WithCELStrings(value)
	}
	return originator(name, "%FILTER_STATE("+addressKey+":PLAIN)%",
		set(addressKey, address),
		set(expectedNames, names),
		set("envoy.tcp_proxy.cluster", names+" == '' ? '"+direct+"' : ''"),
		set("envoy.tcp_proxy.disable_tunneling", names+" == '' ? 'true' : ''"))
}
