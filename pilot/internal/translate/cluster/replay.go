package cluster

import (
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	proxyprotocolv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/proxy_protocol/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// Replay returns a cluster that passes connections to a Unix socket, with their addresses in a PROXY header.
func Replay(name, statName, socket string) *clusterv3.Cluster {
	c := &clusterv3.Cluster{
		Name: name, AltStatName: statName, ConnectTimeout: durationpb.New(10 * time.Second),
		// The limits that count are those of the real cluster.
		CircuitBreakers: &clusterv3.CircuitBreakers{Thresholds: []*clusterv3.CircuitBreakers_Thresholds{{MaxConnections: unlimited, MaxPendingRequests: unlimited}}},
		TransportSocket: &corev3.TransportSocket{
			Name: "envoy.transport_sockets.upstream_proxy_protocol",
			ConfigType: &corev3.TransportSocket_TypedConfig{TypedConfig: typed.Any(&proxyprotocolv3.ProxyProtocolUpstreamTransport{
				Config: &corev3.ProxyProtocolConfig{Version: corev3.ProxyProtocolConfig_V2}, TransportSocket: plaintext,
			})},
		},
	}
	useStatic(c, "unix://"+socket, 0)
	return c
}
