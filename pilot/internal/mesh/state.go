package mesh

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/rulebook"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// A State is all that is derived from the records under one mesh config.
type State struct {
	view.Inputs
	graph *incr.Graph
	views *view.Views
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
	s.Inputs = view.Inputs{Config: config, Registry: services, Book: rulebook.New(s.graph, config, services), LocalCluster: options.LocalCluster}
	s.views = view.New(s.graph, s.Inputs)
	for ref, value := range values {
		s.put(ref, value)
	}
	return s
}

func (s *State) put(ref registry.Ref, value registry.Value) {
	s.Registry.Put(ref, value)
	s.Book.Put(ref, value)
}

func (s *State) snapshot(node proxy.Node, demands view.Demands) (snapshot xds.Snapshot) {
	s.graph.Query(func(c *incr.Ctx) { snapshot = s.views.Follow(node).Snapshot(c, demands) })
	return snapshot
}

// Snapshot returns what a client with those demands would be sent.
func (m *Mesh) Snapshot(node proxy.Node, demands view.Demands) xds.Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.snapshot(node, demands)
}
