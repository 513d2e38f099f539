package cluster

import (
	"net"

	xdscorev3 "github.com/cncf/xds/go/xds/core/v3"
	xdsmatcherv3 "github.com/cncf/xds/go/xds/type/matcher/v3"
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	inputsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/matching/common_inputs/transport_socket/v3"
	rawv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/raw_buffer/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// DestinationKey is where, in filter state, a listener notes the address that the application dialled.
const DestinationKey = "fairway.destination"

var plaintext = &corev3.TransportSocket{
	Name:       "envoy.transport_sockets.raw_buffer",
	ConfigType: &corev3.TransportSocket_TypedConfig{TypedConfig: typed.Any(&rawv3.RawBuffer{})},
}

// secureByDestination gives mutual TLS to a cluster that has no endpoints to mark. The application
// picks the address, so every endpoint counts, whatever its health, node or subset.
func (p Spec) secureByDestination(c *clusterv3.Cluster, socket *corev3.TransportSocket, backends Backends) {
	var secured, plain []string
	for _, e := range backends.Endpoints {
		if e.ServicePort != p.Name.Port {
			continue
		}
		if p.Service.Owner.Headless() {
			e.Port = e.ServicePort // nothing translates the port that was dialled
		}
		if _, tunnelled := p.tunnelTo(&e); !tunnelled && backends.acceptsMTLS(&e) {
			secured = append(secured, e.Address)
		} else {
			plain = append(plain, e.Address)
		}
	}
	switch {
	case len(secured) == 0:
	case len(plain) == 0:
		c.TransportSocket = socket
	case p.Service.Owner.Headless():
		c.TransportSocket = socket
		useAt(c, plain, "tlsMode-disabled", plaintext)
	default: // any other address may be a ClusterIP, with either kind of endpoint behind it
		useAt(c, secured, "tlsMode-istio", socket)
	}
}

// useAt gives the connections to some addresses another socket than the cluster's own.
func useAt(c *clusterv3.Cluster, addresses []string, name string, socket *corev3.TransportSocket) {
	use := &xdsmatcherv3.Matcher_OnMatch{OnMatch: &xdsmatcherv3.Matcher_OnMatch_Action{
		Action: &xdscorev3.TypedExtensionConfig{Name: name, TypedConfig: typed.Any(&inputsv3.TransportSocketNameAction{Name: name})},
	}}
	byAddress := map[string]*xdsmatcherv3.Matcher_OnMatch{}
	for _, text := range addresses {
		byAddress[net.JoinHostPort(text, "0")] = use // as Envoy prints an IP in filter state
	}
	// No host has this metadata, so only the matcher picks the socket.
	c.TransportSocketMatches = []*clusterv3.Cluster_TransportSocketMatch{{Name: name, Match: meshTLSMatch, TransportSocket: socket}}
	c.TransportSocketMatcher = &xdsmatcherv3.Matcher{MatcherType: &xdsmatcherv3.Matcher_MatcherTree_{MatcherTree: &xdsmatcherv3.Matcher_MatcherTree{
		Input:    &xdscorev3.TypedExtensionConfig{Name: "destination", TypedConfig: typed.Any(&inputsv3.FilterStateInput{Key: DestinationKey})},
		TreeType: &xdsmatcherv3.Matcher_MatcherTree_ExactMatchMap{ExactMatchMap: &xdsmatcherv3.Matcher_MatcherTree_MatchMap{Map: byAddress}},
	}}}
}
