package served

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	listenerstatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/set_filter_state/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	networkrbacv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/rbac/v3"
	setstatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/set_filter_state/v3"
	tcpproxyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/xds"
)

// An Envoy evaluates its config for a stream, as the program would.
type Envoy struct {
	Config
	Identity string
	IPs      []netip.Addr
	// KeysArrive has it verify the tokens of an issuer whose keys nobody has fetched, since a control plane would.
	KeysArrive bool
}

// Outbound returns what becomes of a stream that a sidecar's application opens, or nil if no listener gets it.
func (e Envoy) Outbound(s Stream) []Exit {
	return e.Accept(e.outboundListener(s.Address, s.Port), s)
}

// Bound returns the name of the listener that has a socket on an address and port, or "".
func (e Envoy) Bound(address netip.Addr, port uint16) string {
	for _, at := range []netip.Addr{address, netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		name := listener.Socket{Address: at, Port: port}.Name()
		if l := decode[listenerv3.Listener](e.Config, xds.ListenerType, name); l != nil && l.GetBindToPort() == nil {
			return name
		}
	}
	return ""
}

// Accept returns what becomes of a stream at a listener, or nil if there is none of that name.
func (e Envoy) Accept(name string, s Stream) (exits []Exit) {
	if l := decode[listenerv3.Listener](e.Config, xds.ListenerType, name); l != nil {
		visit{Envoy: &e, Stream: s, exits: &exits, percent: 100}.listen(l)
	}
	return exits
}

// A visit is a stream on its way through an Envoy. It is copied wherever the way forks, so nothing that it
// points to is modified in place, but for a Request that it has just cloned.
type visit struct {
	*Envoy
	Stream
	exits *[]Exit

	percent   float64
	steps     []Step
	doubt     string
	bypass    string
	dependsOn string // what the last test that could not be decided depends on
	listeners int    // passed so far

	// Of the connection to the present listener.
	peer, sni  string
	secured    bool
	remote     netip.Addr // the client as X-Forwarded-For has it
	state      map[string]string
	shared     map[string]string // the part of the state that the next internal listener gets
	metadata   map[string]*structpb.Struct
	reroute    bool
	anyClaims  bool // the request may have a token whose claims are not known
	delegating PolicyRule

	// Of the backend.
	cluster, endpoint string
	idle              []Endpoint
	transport         Transport
	serverName        string // of its TLS, if the request decides that
}

func (v *visit) add(step Step) { v.steps = append(slices.Clip(v.steps), step) }

func (v *visit) setMetadata(filter, key string, value *structpb.Value) {
	fields := with(v.metadata[filter].GetFields(), map[string]*structpb.Value{key: value})
	v.metadata = with(v.metadata, map[string]*structpb.Struct{filter: {Fields: fields}})
}

func (v *visit) exit(next *Stream, end *End) {
	*v.exits = append(*v.exits, Exit{
		Percent: v.percent, Steps: v.steps, Doubt: v.doubt, Bypass: v.bypass,
		Cluster: v.cluster, Endpoint: v.endpoint, Idle: v.idle, Transport: v.transport, Next: next, End: end,
	})
}

func (v *visit) end(end *End) { v.exit(nil, end) }

func (v *visit) giveUp(reason string) { v.end(&End{Verdict: Unknown, Reason: reason}) }

// maxListeners is more than any way through one Envoy has.
const maxListeners = 8

func (v visit) listen(l *listenerv3.Listener) {
	v.listeners++
	if v.listeners > maxListeners {
		v.giveUp("its internal listeners lead in a circle")
		return
	}
	v.peer, v.sni, v.secured = "", "", false
	conn, unevaluated := v.inspect(l)
	v.remote = v.Source
	if unevaluated != "" {
		v.giveUp("listener filter " + unevaluated + " is not evaluated")
		return
	}
	if l.GetFilterChainMatcher() != nil {
		v.giveUp("the matcher of listener " + l.GetName() + " is not evaluated")
		return
	}
	chains := chainsOf(l)
	chain := conn.pick(slices.Clone(chains))
	if l.GetInternalListener() == nil || l.GetTrafficDirection() == corev3.TrafficDirection_INBOUND {
		text := l.GetName()
		if chain.match != nil && chain.Match() != "any" {
			text += ", for " + chain.Match()
		}
		v.add(Step{Stage: StageListener, Text: text, Listener: l.GetName(), Port: v.Port, SNI: conn.SNI})
	}
	inMesh := Connection{Address: conn.Address, Port: conn.Port, TLS: true, ALPN: []string{mtls.ALPNHTTP11, mtls.ALPNMesh}}
	strict := conn.WithHTTP().pick(slices.Clone(chains)).message == nil && inMesh.pick(chains).ofMesh()
	switch {
	case chain.message == nil && strict:
		v.add(Step{Stage: StageTLS, Text: "the caller sends plaintext", Port: v.Port})
		v.end(v.Closed(Denied, demandsMTLS))
	case len(chain.message.GetFilters()) == 0:
		v.end(v.Closed(Fails, "listener "+l.GetName()+" has nothing for such a connection, and closes it"))
	default:
		if end := v.terminate(chain, strict); end != nil {
			v.end(end)
			return
		}
		v.filter(chain)
	}
}

const demandsMTLS = "the server demands mutual TLS"

// inspect runs the listener filters, and returns what chains can match, or the name of a filter that it does not know.
func (v *visit) inspect(l *listenerv3.Listener) (conn Connection, unevaluated string) {
	for _, filter := range l.GetListenerFilters() {
		if isDisabled(filter.GetFilterDisabled(), v.Port) {
			continue
		}
		switch strings.TrimPrefix(filter.GetName(), "envoy.filters.listener.") {
		case "original_dst":
			if l.GetInternalListener() != nil {
				v.restoreAddresses()
			}
		case "tls_inspector":
			if len(v.TLS) > 0 {
				conn.TLS, conn.SNI, conn.ALPN, v.sni = true, v.TLS[0].SNI, v.TLS[0].ALPN, v.TLS[0].SNI
			}
		case "http_inspector":
			if len(v.TLS) == 0 && v.Request != nil {
				conn.ALPN = []string{protocolHTTP}
			}
		case "set_filter_state":
			v.setState(unpack[listenerstatev3.Config](filter.GetTypedConfig()).GetOnAccept())
		default:
			return conn, filter.GetName()
		}
	}
	conn.Address, conn.Port = v.Address, v.Port
	return conn, ""
}

func isDisabled(when *listenerv3.ListenerFilterChainMatchPredicate, port uint16) bool {
	ports := when.GetDestinationPortRange()
	return int32(port) >= ports.GetStart() && int32(port) < ports.GetEnd() ||
		slices.ContainsFunc(when.GetOrMatch().GetRules(), func(one *listenerv3.ListenerFilterChainMatchPredicate) bool { return isDisabled(one, port) })
}

func (v *visit) restoreAddresses() {
	if local := cmp.Or(v.metadata[originalDst].GetFields()["local"].GetStringValue(), v.state[originalDst+".local_ip"]); local != "" {
		v.Address, v.Port = parseAddress(local)
	}
	if remote, found := v.state[remoteState]; found {
		v.Source, _ = parseAddress(remote)
	}
}

func (c Chain) serverContext() *tlsv3.DownstreamTlsContext {
	return unpack[tlsv3.DownstreamTlsContext](c.message.GetTransportSocket().GetTypedConfig())
}

func (c Chain) ofMesh() bool { return mtls.PresentsWorkload(c.serverContext().GetCommonTlsContext()) }

// terminate takes off the layer of TLS that a chain ends, or returns why the handshake fails.
func (v *visit) terminate(chain Chain, strict bool) *End {
	context := chain.serverContext()
	if context == nil {
		return nil
	}
	var client Handshake
	if len(v.TLS) > 0 {
		client = v.TLS[0]
	}
	step, verdict := Step{Stage: StageTLS, Port: v.Port, SNI: v.sni}, Fails
	switch ofMesh := chain.ofMesh(); {
	case ofMesh && client.Identity == "":
		step.Text = "the server takes TLS only with a certificate of the mesh"
		if strict || len(v.TLS) == 0 {
			step.Text, verdict = demandsMTLS, Denied
		}
	case len(v.TLS) == 0:
		step.Text = "the server expects TLS, and the caller sends plaintext"
	case client.Identity != "" && !ofMesh:
		step.Text = "the caller expects a certificate of the mesh, and the server has another"
	case ofMesh && !client.Accepts(v.Identity):
		step.Text = "the caller does not accept the server's identity, " + v.Identity
	case ofMesh && !(Handshake{servers: acceptedBy(context.GetCommonTlsContext())}).Accepts(client.Identity):
		step.Text, verdict = "the server does not accept the caller's identity, "+client.Identity, Denied
	case !ofMesh && !client.Certified && context.GetRequireClientCertificate().GetValue():
		step.Text, verdict = "the server demands a client certificate, and the caller has none", Denied
	default:
		step.Text, v.peer = "mutual TLS, from "+client.Identity+" to "+v.Identity, client.Identity
		if !ofMesh {
			step.Text = "ends TLS"
		}
		if client.Certified && context.GetCommonTlsContext().GetValidationContextType() != nil {
			v.peer, v.doubt = opaque, "whether the server accepts the caller's certificate is not evaluated"
		}
		v.TLS, v.secured = v.TLS[1:], true
		v.add(step)
		return nil
	}
	v.add(step)
	return v.Closed(verdict, step.Text)
}

// filter runs a chain's network filters.
func (v visit) filter(chain Chain) {
	var diverted []Share
	for _, filter := range chain.message.GetFilters() {
		config := filter.GetTypedConfig()
		if state := unpack[setstatev3.Config](config); state != nil {
			// What it sets after the handshake only closes early the connections that the RBAC filters deny.
			if shares := splitBy(state.GetOnNewConnection()); shares != nil {
				diverted = shares
			} else {
				v.setState(state.GetOnNewConnection())
			}
		} else if rules := unpack[networkrbacv3.RBAC](config); rules != nil {
			bytes := v
			bytes.Request = nil
			end := bytes.authorize(filter.GetName(), rules, func(reason string) *End { return v.Closed(Denied, reason) })
			v.steps, v.doubt = bytes.steps, bytes.doubt
			if end != nil {
				v.end(end)
				return
			}
		} else if manager := unpack[hcmv3.HttpConnectionManager](config); manager != nil {
			v.manage(manager)
			return
		} else if tcp := unpack[tcpproxyv3.TcpProxy](config); tcp != nil {
			for _, share := range diverted {
				chain.Shares[0].Percent -= share.Percent
			}
			v.proxy(tcp, append(diverted, chain.Shares...))
			return
		} else {
			v.giveUp("network filter " + filter.GetName() + " is not evaluated")
			return
		}
	}
	v.end(v.Closed(Fails, "no filter takes the connection"))
}

func (v visit) proxy(tcp *tcpproxyv3.TcpProxy, shares []Share) {
	name := v.state[clusterState]
	if strings.Contains(name, opaque) {
		v.giveUp("the expression that picks the connection's cluster is not evaluated")
		return
	}
	if name != "" {
		shares = []Share{{name, 100}}
	}
	if tunnel := tcp.GetTunnelingConfig(); tunnel != nil && v.state["envoy.tcp_proxy.disable_tunneling"] != "true" {
		v.Stream = v.inTunnel(v.format(tunnel.GetHostname()))
	} else if tunnel == nil {
		v.add(Step{Stage: StageRoute, Text: "passes on the connection's bytes", Shares: shares, Address: v.Address, Port: v.Port, SNI: v.sni})
	}
	for _, share := range shares {
		fork := v
		fork.percent *= share.Percent / 100
		fork.connect(share.Cluster, 0)
	}
}
