package cluster

import (
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	commondnsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/clusters/common/dns/v3"
	dnsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/clusters/dns/v3"
	caresv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/network/dns_resolver/cares/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// EdgeBufferBytes is how much a gateway buffers for each connection, on either side.
const EdgeBufferBytes = 32 << 10

// Cluster returns the cluster. The backends may be left zero for one found [ByAssignment].
func (p Spec) Cluster(identities aggregate.Identities, backends Backends) *clusterv3.Cluster {
	c := &clusterv3.Cluster{Name: p.Name.String(), Metadata: p.metadata()}
	if p.Client.Proxyless {
		p.fillForGRPC(c, identities, backends)
		return c
	}
	switch p.Discovery() {
	case ByAssignment:
		useEDS(c)
		p.balance(c)
	case ByDNS:
		p.useDNS(c, p.Assignment(backends))
		p.balance(c)
	case ByOriginalDestination:
		useOriginalDestination(c, p.portOverride())
	case Nowhere:
		return c // static, and empty
	}
	c.OutlierDetection = p.outlierDetection()
	limit(c, p.Connections, p.Mesh)
	c.CircuitBreakers.Thresholds[0].RetryBudget = retryBudget(p.retryBudget)
	if p.Client.Gateway {
		c.PerConnectionBufferLimitBytes = wrapperspb.UInt32(EdgeBufferBytes)
	}
	p.secure(c, identities, backends)
	p.addTunnel(c, backends)
	options := p.httpOptions()
	options.autoSNI = p.originatesTLS() && p.tls.GetSni() == "" && p.BackendTLS == nil
	options.errors = errorStatuses(p.outliers.GetOutlierDetectionHttpErrorCodes())
	options.apply(c)
	return c
}

func useEDS(c *clusterv3.Cluster) {
	c.ClusterDiscoveryType = &clusterv3.Cluster_Type{Type: clusterv3.Cluster_EDS}
	c.EdsClusterConfig = &clusterv3.Cluster_EdsClusterConfig{EdsConfig: typed.ADS(), ServiceName: c.GetName()}
}

// useOriginalDestination keeps the address that the application dialled and, unless port is set, its port.
func useOriginalDestination(c *clusterv3.Cluster, port uint16) {
	c.ClusterDiscoveryType = &clusterv3.Cluster_Type{Type: clusterv3.Cluster_ORIGINAL_DST}
	c.LbPolicy = clusterv3.Cluster_CLUSTER_PROVIDED
	if port != 0 {
		c.LbConfig = &clusterv3.Cluster_OriginalDstLbConfig_{
			OriginalDstLbConfig: &clusterv3.Cluster_OriginalDstLbConfig{UpstreamPortOverride: wrapperspb.UInt32(uint32(port))},
		}
	}
}

func (p Spec) portOverride() uint16 {
	if p.Service.Owner.Kubernetes() || p.port.Target == p.port.Number {
		return 0 // Kubernetes ignores a headless Service's target port
	}
	return p.port.Target
}

// resolver takes a new UDP socket now and then. One socket stays with one DNS server behind a
// ClusterIP, even after that server is gone.
//
// It gives up within 7 s, where Envoy's defaults take up to 75. A cluster warms until its lookup
// ends, and holds up the proxy's start meanwhile. Not to wait at all (wait_for_warm_on_init) would
// fail the requests that come before the answer, after every change to the cluster too.
var resolver = &corev3.TypedExtensionConfig{
	Name: "envoy.network.dns_resolver.cares",
	TypedConfig: typed.Any(&caresv3.CaresDnsResolverConfig{
		UdpMaxQueries: wrapperspb.UInt32(100), QueryTimeoutSeconds: wrapperspb.UInt64(1), QueryTries: wrapperspb.UInt32(3),
	}),
}

func (p Spec) useDNS(c *clusterv3.Cluster, names *endpointv3.ClusterLoadAssignment) {
	if len(names.GetEndpoints()) == 0 {
		return // a DNS cluster may not be empty, but a static one may
	}
	resolveNames(c, names, p.Client.Families, p.Service.Owner.Resolution == registry.ResolveDNSRoundRobin)
}

func resolveNames(c *clusterv3.Cluster, names *endpointv3.ClusterLoadAssignment, families proxy.Families, roundRobin bool) {
	config := &dnsv3.DnsCluster{
		AllAddressesInSingleEndpoint: roundRobin,
		RespectDnsTtl:                true,
		DnsRefreshRate:               durationpb.New(time.Minute),
		DnsJitter:                    durationpb.New(100 * time.Millisecond),
		DnsFailureRefreshRate:        &dnsv3.DnsCluster_RefreshRate{BaseInterval: durationpb.New(time.Second), MaxInterval: durationpb.New(time.Minute)},
		DnsLookupFamily:              commondnsv3.DnsLookupFamily_V4_PREFERRED,
		TypedDnsResolverConfig:       resolver,
	}
	switch families {
	case proxy.Families{IPv4: true}:
		config.DnsLookupFamily = commondnsv3.DnsLookupFamily_V4_ONLY
	case proxy.Families{IPv6: true}:
		config.DnsLookupFamily = commondnsv3.DnsLookupFamily_V6_ONLY
	}
	c.LoadAssignment = names
	c.ClusterDiscoveryType = &clusterv3.Cluster_ClusterType{
		ClusterType: &clusterv3.Cluster_CustomClusterType{Name: "envoy.cluster.dns", TypedConfig: typed.Any(config)},
	}
}
