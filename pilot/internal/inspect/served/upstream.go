package served

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	internalv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/internal_upstream/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	httpv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/xds"
)

// The reasons for which a backend takes no traffic.
const (
	NoSuchCluster = "the proxy has no such backend"
	noEndpoint    = "the backend has no endpoint"
	noneReady     = "no endpoint of the backend is ready"
)

// connect sends the stream to a cluster. If there is none of that name a request gets a status, or with zero is cut off.
func (v visit) connect(name string, missingStatus int) {
	if name != hbone.Originate {
		v.cluster, v.endpoint, v.idle, v.transport = name, "", nil, ""
	}
	c := v.Cluster(name)
	v.serverName = ""
	if c != nil && missingStatus != 0 && c.autoSNI() {
		v.serverName = (&url.URL{Host: v.Request.Headers[AuthorityHeader]}).Hostname()
	}
	switch {
	case name == cluster.BlackHole && v.listeners == 1 && !slices.Contains(v.IPs, v.Address):
		v.end(v.Closed(Denied, registryOnly))
	case c == nil:
		end := v.Closed(Fails, NoSuchCluster)
		end.Status = cmp.Or(missingStatus, end.Status)
		v.end(end)
	case c.tunnels != nil:
		v.toDialledPod(c)
	case c.Discovery == OriginalDestination:
		v.toOriginalDestination(c)
	case len(c.Endpoints) == 0:
		v.end(v.Closed(Fails, noEndpoint))
	case c.Ready() == 0:
		v.idle = c.Endpoints
		v.end(v.Closed(Fails, noneReady))
	default:
		shares := c.balance()
		for i, e := range c.Endpoints {
			if shares[i] == 0 {
				v.idle = append(v.idle, e)
			}
		}
		for i, e := range c.Endpoints {
			fork := v
			fork.percent *= shares[i]
			if shares[i] > 0 {
				fork.toEndpoint(c, e)
			}
		}
	}
}

// autoSNI reports whether a request's host is the server name of the cluster's TLS.
func (c *Cluster) autoSNI() bool {
	options := c.message.GetTypedExtensionProtocolOptions()[cluster.HTTPOptionsKey]
	return unpack[httpv3.HttpProtocolOptions](options).GetUpstreamHttpProtocolOptions().GetAutoSni()
}

// overprovisioning is the factor by which Envoy counts a priority or a locality as healthier than it is.
const overprovisioning = 1.4

// balance returns the fraction of a cluster's first attempts that each endpoint gets.
func (c *Cluster) balance() []float64 {
	type group struct {
		priority uint32
		locality string
	}
	type tally struct{ all, ready, readyWeight, weight float64 }
	byLocality := c.message.GetCommonLbConfig().GetLocalityWeightedLbConfig() != nil
	groupOf := func(e Endpoint) group {
		if byLocality {
			return group{e.Priority, e.Locality}
		}
		return group{priority: e.Priority}
	}
	var last uint32
	priorities, groups := map[uint32]tally{}, map[group]tally{}
	for _, e := range c.Endpoints {
		count := func(t tally) tally {
			t.all, t.weight = t.all+1, float64(max(e.localityWeight, 1))
			if e.Ready {
				t.ready, t.readyWeight = t.ready+1, t.readyWeight+e.weight()
			}
			return t
		}
		priorities[e.Priority], groups[groupOf(e)], last = count(priorities[e.Priority]), count(groups[groupOf(e)]), max(last, e.Priority)
	}
	health := func(t tally) float64 { return min(1, overprovisioning*t.ready/max(t.all, 1)) }
	load, weights, total := map[uint32]float64{}, map[uint32]float64{}, 0.0
	for priority := range last + 1 {
		load[priority] = min(1-total, health(priorities[priority]))
		total += load[priority]
	}
	for g, t := range groups {
		weights[g.priority] += t.weight * health(t)
	}
	shares := make([]float64, len(c.Endpoints))
	for i, e := range c.Endpoints {
		if t := groups[groupOf(e)]; e.Ready {
			shares[i] = load[e.Priority] / total * t.weight * health(t) / weights[e.Priority] * e.weight() / t.readyWeight
		}
	}
	return shares
}

func (e Endpoint) weight() float64 {
	return float64(max(e.message.GetLoadBalancingWeight().GetValue(), 1))
}

func (v visit) toEndpoint(c *Cluster, e Endpoint) {
	socket := c.socketFor(e.message.GetMetadata())
	v.endpoint, v.transport = e.Address, e.Transport
	internal := e.message.GetEndpoint().GetAddress().GetEnvoyInternalAddress()
	if internal == nil {
		v.Address, v.Port = parseAddress(e.Address)
		v.leave(socket)
		return
	}
	v.metadata = map[string]*structpb.Struct{}
	if passing := unpack[internalv3.InternalUpstreamTransport](socket.GetTypedConfig()); passing != nil {
		for _, source := range passing.GetPassthroughMetadata() {
			v.metadata[source.GetName()] = e.message.GetMetadata().GetFilterMetadata()[source.GetName()]
		}
		socket = passing.GetTransportSocket()
	}
	v.originate(socket)
	v.state, v.shared = v.shared, nil
	if l := decode[listenerv3.Listener](v.Config, xds.ListenerType, internal.GetServerListenerName()); l != nil {
		v.listen(l)
	} else {
		v.end(v.Closed(Fails, "the proxy has no listener "+internal.GetServerListenerName()))
	}
}

func (v visit) toOriginalDestination(c *Cluster) {
	config, dialled := c.message.GetOriginalDstLbConfig(), v.Address
	chosen := v.state[dialledState]
	if key := config.GetMetadataKey(); key != nil && chosen == "" {
		chosen = v.metadata[key.GetKey()].GetFields()[key.GetPath()[0].GetKey()].GetStringValue()
	}
	if chosen != "" {
		v.Address, v.Port = parseAddress(chosen)
	}
	v.Port = cmp.Or(uint16(config.GetUpstreamPortOverride().GetValue()), v.Port)
	socket := c.socketTo(dialled.String())
	if v.Tunnel == nil {
		v.endpoint, v.transport = addressText(v.Address, v.Port), c.transportOf(socket)
	} else {
		v.endpoint, v.transport = cmp.Or(v.endpoint, v.Target().String()), HBONE
	}
	if !v.Address.IsValid() {
		v.endpoint = ""
	}
	v.leave(socket)
}

// toDialledPod does what the CEL of [hbone.DialledOriginator] does.
func (v visit) toDialledPod(c *Cluster) {
	port, _ := strconv.ParseUint(c.tunnels["port"].GetStringValue(), 10, 16)
	v.Port = uint16(port)
	v.endpoint, v.transport = addressText(v.Address, v.Port), c.TransportTo(v.Address.String())
	v.originate(unpack[internalv3.InternalUpstreamTransport](c.socketTo(v.Address.String()).GetTypedConfig()).GetTransportSocket())
	if names := c.identitiesAt(v.Address.String()); names != "" {
		v.Stream = v.inTunnel(v.endpoint).within(Handshake{Identity: v.Identity, servers: named(names)})
		v.Port = capture.TunnelPort
	}
	v.leave(nil)
}

func named(list string) (matchers []*matcherv3.StringMatcher) {
	for name := range strings.SplitSeq(list, ",") {
		matchers = append(matchers, typed.Exact(name))
	}
	return matchers
}

// originate wraps the stream in the TLS of a socket, if it has any.
func (v *visit) originate(socket *corev3.TransportSocket) {
	context := unpack[tlsv3.UpstreamTlsContext](socket.GetTypedConfig())
	if context == nil {
		return
	}
	common := context.GetCommonTlsContext()
	h := Handshake{SNI: cmp.Or(v.serverName, context.GetSni()), ALPN: common.GetAlpnProtocols()}
	if protocols := v.state[alpnState]; protocols != "" && v.Tunnel == nil {
		h.ALPN = strings.Split(protocols, ",")
	}
	switch {
	case !mtls.PresentsWorkload(common):
		h.Certified = len(common.GetTlsCertificateSdsSecretConfigs()) > 0
	case v.state[namesState] != "":
		h.Identity, h.servers = v.Identity, named(v.state[namesState])
	default:
		h.Identity, h.servers = v.Identity, acceptedBy(common)
	}
	v.Stream = v.within(h)
}

func acceptedBy(context *tlsv3.CommonTlsContext) (matchers []*matcherv3.StringMatcher) {
	for _, name := range context.GetCombinedValidationContext().GetDefaultValidationContext().GetMatchTypedSubjectAltNames() {
		matchers = append(matchers, name.GetMatcher())
	}
	return matchers
}

func (v visit) leave(socket *corev3.TransportSocket) {
	v.originate(socket)
	v.Source, v.Outside = netip.Addr{}, false
	if i := slices.IndexFunc(v.IPs, func(own netip.Addr) bool { return own.Is6() == v.Address.Is6() }); i >= 0 {
		v.Source = v.IPs[i]
	}
	v.exit(&v.Stream, nil)
}
