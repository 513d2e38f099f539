package mesh

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/generate"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// A State is all that is derived from the records under one mesh config.
type State struct {
	view.Inputs
	// ConfigProblems are those of the newest mesh config. Config itself stays until one has another effect.
	ConfigProblems []registry.Problem

	graph      *incr.Graph
	views      *view.Views
	generators map[proxy.Kind]generate.Generator
	stated     *statedProblems

	proxies map[*client]attachedProxy
	watches map[*follower]*watch
	live    bool // followers are told of what is derived here
}

type attachedProxy struct {
	*view.Proxy
	snapshot func(*incr.Ctx) xds.Snapshot
}

func newState(config *meshconfig.Config, options Options, inputs records) *State {
	rule := aggregate.Options{
		LocalCluster: options.LocalCluster, Domain: options.Domain, SourceOrder: options.SourceOrder,
		ClusterLocal: config.ClusterLocal, DefaultExportTo: config.DefaultServiceExportTo,
	}
	if len(config.DiscoverySelectors) > 0 {
		rule.Selects = config.Selects
	}
	g := new(incr.Graph)
	services := aggregate.New(g, rule)
	s := &State{
		Inputs: view.Inputs{
			Config: config, Registry: services, Store: configstore.New(g, config, services),
			Gateways: gatewaystate.NewInputs(g, options.FetchesCredentials), LocalCluster: options.LocalCluster,
			Tunnels: view.NewTunnels(g, options.ZtunnelAccount),
		},
		ConfigProblems: config.Problems, graph: g, stated: newStatedProblems(g, services),
		proxies: map[*client]attachedProxy{}, watches: map[*follower]*watch{},
	}
	s.Gateways.Revisioned = !options.Revision.Plain()
	s.Store.Gateways, s.Store.Revisions = s.Gateways, revision.NewInputs(g, options.Revision, options.LocalCluster)
	s.views = view.New(g, s.Inputs)
	s.generators = generate.All(s.views)
	for record := range inputs.all() {
		s.stated.put(record, nil)
		s.put(record.Ref, nil, record.Value)
	}
	return s
}

// Views returns what the generators derive each client's traffic from.
func (s *State) Views() *view.Views { return s.views }

func (s *State) put(ref registry.Ref, old, value registry.Value) {
	s.Tunnels.Put(ref, old, value)
	s.Registry.Put(ref, value)
	s.Store.Put(ref, value)
	s.Gateways.Put(ref, value)
	s.Store.Revisions.Put(ref, value)
}

// Owners says which control plane writes each of the cluster's objects.
func (s *State) Owners(c *incr.Ctx) revision.Owners {
	owners := s.Store.Revisions.Owners(c)
	owners.IstiodRuns = s.Gateways.IstiodRuns(c)
	return owners
}

func (s *State) addProxy(c *client, subscriptions view.Subscriptions) {
	p := s.views.NewProxy(c.node, subscriptions)
	s.proxies[c] = attachedProxy{p, s.generators[c.node.Kind].SnapshotFunc(p)}
}

func (s *State) snapshot(node proxy.Node, subscriptions view.Subscriptions) (snapshot xds.Snapshot) {
	s.graph.Query(func(c *incr.Ctx) { snapshot = s.Snapshot(c, node, subscriptions) })
	return snapshot
}

// Snapshot is [Mesh.Snapshot] within a read. It takes long for a client unlike any other, so it belongs in [Mesh.WithCopy].
func (s *State) Snapshot(c *incr.Ctx, node proxy.Node, subscriptions view.Subscriptions) xds.Snapshot {
	return s.generators[node.Kind].SnapshotFunc(s.views.NewProxy(node, subscriptions))(c)
}

// Snapshot returns what a client with those subscriptions would be sent.
func (m *Mesh) Snapshot(node proxy.Node, subscriptions view.Subscriptions) xds.Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.snapshot(node, subscriptions)
}
