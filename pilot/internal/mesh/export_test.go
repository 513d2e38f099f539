package mesh

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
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
