package cluster

import (
	"net/netip"
	"strconv"
	"strings"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry"
)

// The clusters that belong to no service.
const (
	Passthrough        = "PassthroughCluster"
	BlackHole          = "BlackHoleCluster"
	InboundPassthrough = "InboundPassthroughCluster"
)

// passthroughPool closes idle connections sooner than Envoy's hour: there may be any number of destinations.
var passthroughPool = &networking.ConnectionPoolSettings{
	Http: &networking.ConnectionPoolSettings_HTTPSettings{IdleTimeout: durationpb.New(5 * time.Minute)},
}

// Fallbacks returns the clusters for destinations that the mesh does not know.
func Fallbacks(mesh *meshconfig.Config) []*clusterv3.Cluster {
	passthrough := &clusterv3.Cluster{Name: Passthrough}
	useOriginalDestination(passthrough, 0)
	limit(passthrough, nil, mesh)
	httpOptions(registry.ProtocolAuto, passthroughPool).apply(passthrough)
	return []*clusterv3.Cluster{passthrough, {Name: BlackHole}}
}

// An Inbound is the way from a sidecar to one port of its application.
type Inbound struct {
	Port        uint16 // zero for every port that has no cluster of its own
	Protocol    registry.Protocol
	Backend     string // a Sidecar's default endpoint; empty for the address that the client dialled
	Connections *networking.ConnectionPoolSettings
}

// Name returns the name of its cluster.
func (in Inbound) Name() string {
	if in.Port == 0 {
		return InboundPassthrough
	}
	return "inbound|" + strconv.Itoa(int(in.Port)) + "||"
}

// Cluster returns its cluster.
func (in Inbound) Cluster(mesh *meshconfig.Config, families proxy.Families) *clusterv3.Cluster {
	c := &clusterv3.Cluster{Name: in.Name()}
	if in.Port == 0 && in.Connections == nil {
		in.Connections = passthroughPool
	}
	limit(c, in.Connections, mesh)
	httpOptions(in.Protocol, in.Connections).apply(c)

	backend, err := netip.ParseAddrPort(in.Backend)
	switch {
	case strings.HasPrefix(in.Backend, "unix://"):
		useStatic(c, in.Backend, 0)
	case err == nil && !backend.Addr().IsUnspecified():
		useStatic(c, backend.Addr().String(), backend.Port())
	default:
		useOriginalDestination(c, backend.Port())
		if in.Port != 0 {
			// Envoy would forget the application after five quiet seconds, and close its idle connections.
			c.CleanupInterval = durationpb.New(meshconfig.MaxDuration)
		}
		// Connections from these addresses are not redirected, which would bring them back to the proxy.
		sources := families.Pick(netip.MustParseAddr(capture.InboundSourceV4), netip.MustParseAddr(capture.InboundSourceV6))
		c.UpstreamBindConfig = &corev3.BindConfig{SourceAddress: typed.Socket(sources[0].String(), 0)}
		for _, source := range sources[1:] {
			c.UpstreamBindConfig.ExtraSourceAddresses = []*corev3.ExtraSourceAddress{{Address: typed.Socket(source.String(), 0)}}
		}
	}
	return c
}

func useStatic(c *clusterv3.Cluster, address string, port uint16) {
	c.LoadAssignment = &endpointv3.ClusterLoadAssignment{
		ClusterName: c.GetName(),
		Endpoints:   []*endpointv3.LocalityLbEndpoints{{LbEndpoints: []*endpointv3.LbEndpoint{endpointAt(address, port)}}},
	}
}
