package mesh

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/generate"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// A State is all that is derived from the records under one mesh config.
type State struct {
	view.Inputs
	graph      *incr.Graph
	views      *view.Views
	generators map[proxy.Kind]generate.Generator
}

func newState(config *meshconfig.Config, options Options, values map[registry.Ref]registry.Value) *State {
	rule := aggregate.Options{
		LocalCluster: options.LocalCluster, Domain: options.Domain, SourceOrder: options.SourceOrder,
		ClusterLocal: config.ClusterLocal, DefaultExportTo: config.DefaultServiceExportTo,
	}
	if len(config.DiscoverySelectors) > 0 {
		rule.Selects = config.Selects
	}
	s := &State{graph: new(incr.Graph)}
	services := aggregate.New(s.graph, rule)
	s.Inputs = view.Inputs{Config: config, Registry: services, Store: configstore.New(s.graph, config, services), LocalCluster: options.LocalCluster}
	s.views = view.New(s.graph, s.Inputs)
	s.generators = generate.All(s.views)
	for ref, value := range values {
		s.put(ref, value)
	}
	return s
}

func (s *State) put(ref registry.Ref, value registry.Value) {
	s.Registry.Put(ref, value)
	s.Store.Put(ref, value)
}

func (s *State) snapshot(node proxy.Node, subscriptions view.Subscriptions) (snapshot xds.Snapshot) {
	follow := s.generators[node.Kind].Follow(s.views.NewProxy(node, subscriptions))
	s.graph.Query(func(c *incr.Ctx) { snapshot = follow(c) })
	return snapshot
}

// Snapshot returns what a client with those subscriptions would be sent.
func (m *Mesh) Snapshot(node proxy.Node, subscriptions view.Subscriptions) xds.Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.snapshot(node, subscriptions)
}
