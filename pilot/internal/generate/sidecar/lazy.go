package sidecar

import (
	"slices"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/xds"
)

func (t traits) lazy() bool { return t.own.OnDemand }

// encodeForAddress encodes the listener of a single address, of which a sidecar may have thousands.
func encodeForAddress(own listener.Workload, l *listenerv3.Listener) *xds.Resource {
	if own.OnDemand {
		return lazy.Pack(l)
	}
	return resources.Encode(l.GetName(), l)
}

// httpRoutes returns the port's routes, of which a lazy sidecar loads only the clusters that exist.
func (b portBuilder) httpRoutes() []*routev3.Route {
	routes := b.HTTPRoutes()
	if b.key.lazy() {
		route.SkipLoading(routes, func(cluster string) bool {
			_, exists := b.Clusters[cluster]
			return !exists
		})
	}
	return routes
}

func missingAmong(targets []route.WeightedTarget) func(cluster string) bool {
	return func(cluster string) bool {
		return slices.ContainsFunc(targets, func(t route.WeightedTarget) bool { return t.Missing && t.Cluster == cluster })
	}
}

// separateHost makes a lazy sidecar's virtual host a resource of its own, unless it has yet to be ranked.
func (b portBuilder) separateHost(p *listenerPart) {
	if b.key.lazy() && p.host.bucketed() {
		routes := b.key.routesName(b.Client.Families, p.socket)
		b.built.hosts = append(b.built.hosts, lazy.VirtualHost(routes, b.Hostname, p.host.part))
		p.host.part = nil
	}
}
