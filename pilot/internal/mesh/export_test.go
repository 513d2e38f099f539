package mesh

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

// SnapshotWithoutBase derives a sidecar's config in a view that shares nothing with a more general one.
func (m *Mesh) SnapshotWithoutBase(node proxy.Node) xds.Snapshot {
	s := newState(m.state.Config, m.options, m.records)
	s.graph.Query(func(c *incr.Ctx) {
		p := s.views.NewProxy(node, nil)
		s.views.ContextOf(c, &p.Node, cluster.Client{Families: node.Families(), NoSDS: node.NoSDS}).View.Base = nil
	})
	return s.snapshot(node, nil)
}

// Work returns what the present state's graph has done.
func (m *Mesh) Work() incr.Work { return m.state.graph.Work() }

// Watch follows a proxy in the present state as Attach does, but without a stream.
func (m *Mesh) Watch(node proxy.Node, subscriptions view.Subscriptions, publish func(xds.Snapshot)) {
	snapshotOf := m.state.generators[node.Kind].SnapshotFunc(m.state.views.NewProxy(node, subscriptions))
	m.state.graph.Watch(func(c *incr.Ctx) { publish(snapshotOf(c)) })
}
