package sidecar

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A portService is the destination that a server's metrics name for one of its ports.
type portService struct {
	port uint16
	istiostats.Service
}

func (g *Generator) portServices(c *incr.Ctx, node *proxy.Node, w *aggregate.Workload) intern.List[portService] {
	var services []portService
	if node.Metrics {
		for _, served := range g.Registry.ServedPorts(c, w) {
			services = append(services, portService{served.Number, istiostats.Service{Namespace: w.Ref.Namespace, Hostname: served.Hostname}})
		}
	}
	return intern.Of(services)
}

// inboundWithServices names the services in the clusters alone. The listeners are far larger, and so
// stay shared with the workloads of other services.
func (g *Generator) inboundWithServices(c *incr.Ctx, key inboundKey) *inbound {
	general := key
	general.services = intern.List[portService]{}
	in := *g.inbound.Get(c, general)

	byPort := map[uint16]istiostats.Service{}
	for served := range key.services.All() {
		byPort[served.port] = served.Service
	}
	for port := range key.ports.All() {
		if service, found := byPort[port.Port]; found {
			named := port.Cluster(g.Config, key.client.Families)
			named.Metadata = cluster.ServiceMetadata(service)
			in.clusters = in.clusters.With(resources.Encode(port.Name(), named))
		}
	}
	return &in
}
