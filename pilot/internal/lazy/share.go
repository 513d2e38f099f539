package lazy

import (
	"time"

	"github.com/fairway-mesh/fairway/xds"
)

// Whole returns all that an agent was sent, in the form in which an Envoy that had called everything would have it.
func Whole(sent xds.Snapshot) xds.Snapshot {
	l := NewLoader("")
	l.Update(sent, time.Time{})
	listeners := xds.Set{}.Edit()
	for _, e := range l.listeners.entries {
		listeners.Put(unpack(e.resource))
	}
	return l.snapshot(l.allClusters.Of(sent.Get(xds.ClusterType), sent.Get(ClusterType)), listeners.Set())
}

// Share returns the part of [Whole] that an Envoy has, given the names of [Loader.Loaded].
func Share(sent xds.Snapshot, loaded []string) xds.Snapshot {
	l := NewLoader("")
	l.Update(sent, time.Time{})
	l.Ask(loaded)
	l.Settle()
	clusters, assignments := l.allClusters.Of(sent.Get(xds.ClusterType), l.clusters.loaded), xds.Set{}.Edit()
	for name := range clusters.All() {
		if r, found := sent.Get(xds.EndpointType).Get(name); found {
			assignments.Put(r)
		}
	}
	listeners, routes := xds.Set{}.Edit(), xds.Set{}.Edit()
	for _, e := range l.listeners.entries {
		if !e.given {
			continue
		}
		listeners.Put(e.resource)
		for _, name := range e.routes {
			if r, found := l.tables.joined.Get(name); found {
				routes.Put(r)
			}
		}
	}
	return l.snapshot(clusters, listeners.Set()).With(xds.EndpointType, assignments.Set()).With(xds.RouteType, routes.Set())
}
