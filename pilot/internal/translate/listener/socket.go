package listener

import (
	"net/netip"
	"strconv"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	httpinspectorv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/http_inspector/v3"
	tlsinspectorv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/tls_inspector/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// A Socket is where a listener takes connections.
type Socket struct {
	Address netip.Addr
	Port    uint16
	Both    bool // it also has the IPv6 counterpart of Address, which is IPv4's wildcard or loopback
	Bound   bool // it really listens there, rather than being handed redirected connections

	Uncaptured bool // it is bound by a Sidecar's choice, on a proxy that also has sockets which are not
}

// Wildcard returns the socket that takes a port on every address.
func Wildcard(families proxy.Families, port uint16) Socket {
	return Socket{Address: families.Pick(netip.IPv4Unspecified(), netip.IPv6Unspecified())[0], Port: port, Both: families.IPv4 && families.IPv6}
}

// Loopback returns the bound socket on which an application reaches its proxy without redirection.
func Loopback(families proxy.Families, port uint16) Socket {
	address := families.Pick(netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback())[0]
	return Socket{Address: address, Port: port, Both: families.IPv4 && families.IPv6, Bound: true}
}

// Name returns the name of the socket's listener.
func (s Socket) Name() string {
	if s.Address.Is6() {
		return "[" + s.Address.String() + "]_" + strconv.Itoa(int(s.Port))
	}
	return s.Address.String() + "_" + strconv.Itoa(int(s.Port))
}

// Linux's numbers, whatever system the control plane runs on.
const solSocket, soReuseAddr = 1, 2

func (s Socket) listener() *listenerv3.Listener {
	l := &listenerv3.Listener{Name: s.Name(), Address: typed.Address(s.Address.String(), s.Port)}
	if s.Bound {
		// A flood of new connections must not hold up those that are open.
		l.MaxConnectionsToAcceptPerSocketEvent = wrapperspb.UInt32(1)
	} else {
		l.BindToPort = wrapperspb.Bool(false)
	}
	if s.Uncaptured {
		// Envoy 1.40 crashes if an update binds a listener that was not bound, since it goes on with the
		// same socket. It makes a new one if the options differ, and this one it sets anyway.
		l.SocketOptions = []*corev3.SocketOption{{Level: solSocket, Name: soReuseAddr, Value: &corev3.SocketOption_IntValue{IntValue: 1}}}
	}
	if s.Both {
		other := netip.IPv6Unspecified()
		if s.Address.IsLoopback() {
			other = netip.IPv6Loopback()
		}
		l.AdditionalAddresses = []*listenerv3.AdditionalAddress{{Address: typed.Address(other.String(), s.Port)}}
	}
	return l
}

// What the inspectors report.
const (
	transportTLS   = "tls"
	transportPlain = "raw_buffer"
)

// plainHTTP returns the protocols, as the HTTP inspector names them, that are served as HTTP.
func (b *Builder) plainHTTP() []string {
	if b.connections.HTTP10 {
		return []string{"http/1.0", "http/1.1", "h2c"}
	}
	return []string{"http/1.1", "h2c"}
}

func (b *Builder) inspectTLS(l *listenerv3.Listener, exceptPorts ...uint16) {
	b.inspect(l, listenerFilter("envoy.filters.listener.tls_inspector", &tlsinspectorv3.TlsInspector{}), exceptPorts)
}

func (b *Builder) inspectHTTP(l *listenerv3.Listener, exceptPorts ...uint16) {
	b.inspect(l, listenerFilter("envoy.filters.listener.http_inspector", &httpinspectorv3.HttpInspector{}), exceptPorts)
}

// inspect adds a filter that waits for the client's first bytes, so a port on which the server
// speaks first has to be excepted.
func (b *Builder) inspect(l *listenerv3.Listener, filter *listenerv3.ListenerFilter, exceptPorts []uint16) {
	var ports []*listenerv3.ListenerFilterChainMatchPredicate
	for _, port := range exceptPorts {
		ports = append(ports, &listenerv3.ListenerFilterChainMatchPredicate{Rule: &listenerv3.ListenerFilterChainMatchPredicate_DestinationPortRange{
			DestinationPortRange: &typev3.Int32Range{Start: int32(port), End: int32(port) + 1},
		}})
	}
	if len(ports) == 1 {
		filter.FilterDisabled = ports[0]
	} else if len(ports) > 1 {
		filter.FilterDisabled = &listenerv3.ListenerFilterChainMatchPredicate{Rule: &listenerv3.ListenerFilterChainMatchPredicate_OrMatch{
			OrMatch: &listenerv3.ListenerFilterChainMatchPredicate_MatchSet{Rules: ports},
		}}
	}
	l.ListenerFilters = append(l.ListenerFilters, filter)
	l.ListenerFiltersTimeout, l.ContinueOnListenerFiltersTimeout = durationpb.New(b.mesh.ProtocolDetectionTimeout), true
}

func listenerFilter(name string, config proto.Message) *listenerv3.ListenerFilter {
	return &listenerv3.ListenerFilter{Name: name, ConfigType: &listenerv3.ListenerFilter_TypedConfig{TypedConfig: typed.Any(config)}}
}
