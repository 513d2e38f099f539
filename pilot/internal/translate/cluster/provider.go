package cluster

import (
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// ForProvider returns the spec for the calls that a proxy makes on its own behalf. Those have no
// original destination, and no client whose protocol could be kept.
func (p Spec) ForProvider(service meshconfig.ProviderService) Spec {
	p.provider = service.Cluster()
	if service.GRPC {
		p.port.Protocol, p.undeclared = registry.ProtocolGRPC, false
	}
	return p
}

// Provider returns the cluster of a spec from [Spec.ForProvider], and its assignment if it needs one.
func (p Spec) Provider(identities aggregate.Identities, backends Backends) (*clusterv3.Cluster, *endpointv3.ClusterLoadAssignment) {
	c := p.Cluster(identities, backends)
	c.Name = p.provider
	if c.LoadAssignment != nil {
		c.LoadAssignment.ClusterName = p.provider
	}
	if p.Discovery() != ByAssignment {
		return c, nil
	}
	assignment := p.Assignment(backends)
	c.EdsClusterConfig.ServiceName, assignment.ClusterName = p.provider, p.provider
	return c, assignment
}

// ProviderByDNS returns the cluster of a provider that is known only by its address.
func ProviderByDNS(service meshconfig.ProviderService, mesh *meshconfig.Config, client Client) *clusterv3.Cluster {
	c := &clusterv3.Cluster{Name: service.Cluster()}
	useStatic(c, service.Hostname, service.Port)
	resolveNames(c, c.LoadAssignment, client.Families, false)
	limit(c, nil, mesh)
	return c
}
