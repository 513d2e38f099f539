package cluster

import (
	"cmp"
	"math"
	"net/netip"
	"slices"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	httpv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry"
)

// limit applies a connection pool's settings, which may be nil. What they leave out has no limit.
func limit(c *clusterv3.Cluster, pool *networking.ConnectionPoolSettings, mesh *meshconfig.Config) {
	atMost := func(n int32) *wrapperspb.UInt32Value {
		return cmp.Or(positive(int64(n)), unlimited)
	}
	c.ConnectTimeout = cmp.Or(pool.GetTcp().GetConnectTimeout(), durationpb.New(mesh.ConnectTimeout))
	c.CircuitBreakers = &clusterv3.CircuitBreakers{Thresholds: []*clusterv3.CircuitBreakers_Thresholds{{
		MaxConnections:     atMost(pool.GetTcp().GetMaxConnections()),
		MaxPendingRequests: atMost(pool.GetHttp().GetHttp1MaxPendingRequests()),
		MaxRequests:        atMost(pool.GetHttp().GetHttp2MaxRequests()),
		MaxRetries:         atMost(pool.GetHttp().GetMaxRetries()),
	}}}
	if keepalive := pool.GetTcp().GetTcpKeepalive(); keepalive != nil {
		c.UpstreamConnectionOptions = &clusterv3.UpstreamConnectionOptions{TcpKeepalive: &corev3.TcpKeepalive{
			KeepaliveProbes:   positive(int64(keepalive.GetProbes())),
			KeepaliveTime:     positive(keepalive.GetTime().GetSeconds()),
			KeepaliveInterval: positive(keepalive.GetInterval().GetSeconds()),
		}}
	}
}

func positive(n int64) *wrapperspb.UInt32Value {
	if n <= 0 {
		return nil
	}
	return wrapperspb.UInt32(uint32(min(n, math.MaxUint32)))
}

func retryBudget(in *networking.TrafficPolicy_RetryBudget) *clusterv3.CircuitBreakers_Thresholds_RetryBudget {
	if in == nil {
		return nil
	}
	out := &clusterv3.CircuitBreakers_Thresholds_RetryBudget{MinRetryConcurrency: positive(int64(in.GetMinRetryConcurrency())), BudgetInterval: in.GetBudgetInterval()}
	if percent := in.GetPercent(); percent != nil {
		out.BudgetPercent = &typev3.Percent{Value: percent.GetValue()}
	}
	return out
}

// An httpVersion is the HTTP that a cluster speaks to its endpoints.
type httpVersion uint8

const (
	http1 httpVersion = iota
	http2
	asDownstream
)

var unlimited = wrapperspb.UInt32(math.MaxUint32)

// HTTPOptionsKey is where a cluster has its HTTP options.
const HTTPOptionsKey = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions"

type protocolOptions struct {
	version httpVersion
	pool    *networking.ConnectionPoolSettings
	autoSNI bool                                         // the server name is the request's host
	errors  *httpv3.HttpProtocolOptions_OutlierDetection // the responses that count against an endpoint, if not all 5xx
}

// httpOptions are those of a hop that speaks what its port declares.
func httpOptions(protocol registry.Protocol, pool *networking.ConnectionPoolSettings) protocolOptions {
	options := protocolOptions{pool: pool}
	switch {
	case pool.GetHttp().GetUseClientProtocol(), protocol == registry.ProtocolAuto:
		options.version = asDownstream
	case protocol.IsHTTP2():
		options.version = http2
	}
	return options
}

// httpOptions are those of the hop from a client, which alone a rule may upgrade.
func (p Spec) httpOptions() protocolOptions {
	options, settings := httpOptions(p.port.Protocol, p.Connections), p.Connections.GetHttp()
	upgrade := settings.GetH2UpgradePolicy() == networking.ConnectionPoolSettings_HTTPSettings_UPGRADE && !settings.GetUseClientProtocol()
	switch {
	case p.AnnouncesHTTP(): // the server's sidecar has no declared version to go back to
	case upgrade && (p.port.Protocol.IsHTTP() || p.port.Protocol == registry.ProtocolAuto):
		options.version = http2
	case p.port.Protocol == registry.ProtocolTCP && !p.Service.Owner.Kubernetes() && onEveryAddress(p.Service.Port(p.Name.Port).Addresses):
		options.version = asDownstream // beside HTTP hosts, it is sent the requests that are not for them
	}
	return options
}

func onEveryAddress(addresses []netip.Prefix) bool {
	return len(addresses) == 0 || slices.ContainsFunc(addresses, func(p netip.Prefix) bool { return p.Bits() == 0 })
}

func (o protocolOptions) apply(c *clusterv3.Cluster) {
	if o == (protocolOptions{}) {
		return
	}
	settings, options := o.pool.GetHttp(), &httpv3.HttpProtocolOptions{OutlierDetection: o.errors}
	if o.pool != nil {
		options.CommonHttpProtocolOptions = &corev3.HttpProtocolOptions{
			IdleTimeout:              cmp.Or(settings.GetIdleTimeout(), o.pool.GetTcp().GetIdleTimeout()),
			MaxConnectionDuration:    o.pool.GetTcp().GetMaxConnectionDuration(),
			MaxRequestsPerConnection: positive(int64(settings.GetMaxRequestsPerConnection())),
		}
	}
	if o.autoSNI {
		options.UpstreamHttpProtocolOptions = &corev3.UpstreamHttpProtocolOptions{AutoSni: true}
	}
	h2 := &corev3.Http2ProtocolOptions{MaxConcurrentStreams: positive(int64(settings.GetMaxConcurrentStreams()))}
	if ping := settings.GetHttp2KeepAlive(); ping != nil {
		h2.ConnectionKeepalive = &corev3.KeepaliveSettings{Interval: ping.GetInterval(), Timeout: ping.GetTimeout()}
	}
	explicit := new(httpv3.HttpProtocolOptions_ExplicitHttpConfig)
	options.UpstreamProtocolOptions = &httpv3.HttpProtocolOptions_ExplicitHttpConfig_{ExplicitHttpConfig: explicit}
	switch o.version {
	case http1:
		explicit.ProtocolConfig = &httpv3.HttpProtocolOptions_ExplicitHttpConfig_HttpProtocolOptions{HttpProtocolOptions: &corev3.Http1ProtocolOptions{}}
	case http2:
		explicit.ProtocolConfig = &httpv3.HttpProtocolOptions_ExplicitHttpConfig_Http2ProtocolOptions{Http2ProtocolOptions: h2}
	case asDownstream:
		options.UpstreamProtocolOptions = &httpv3.HttpProtocolOptions_UseDownstreamProtocolConfig{
			UseDownstreamProtocolConfig: &httpv3.HttpProtocolOptions_UseDownstreamHttpConfig{
				HttpProtocolOptions: &corev3.Http1ProtocolOptions{}, Http2ProtocolOptions: h2,
			},
		}
	}
	c.TypedExtensionProtocolOptions = map[string]*anypb.Any{HTTPOptionsKey: typed.Any(options)}
}
