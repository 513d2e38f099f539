package incr

import "github.com/fairway-mesh/fairway/internal/pmap"

// A Projection splits derived maps into their entries. A change of one entry reaches only those who
// read that entry: the other readers are not even asked whether they changed.
//
// To know which entries changed, the graph brings projections up to date before any watch, in the
// order in which they were made. So a projection's source may read only projections made before it.
type Projection[K, V comparable] struct {
	// Get returns one entry of key's map, or the zero value, and makes the caller depend on that entry.
	Get func(c *Ctx, key K, id string) V
}

// NewProjection returns a projection of the maps that source returns.
func NewProjection[K, V comparable](g *Graph, source func(*Ctx, K) pmap.Map[V]) *Projection[K, V] {
	p := newProjection(g, source)
	return &Projection[K, V]{p.Get}
}

type projection[K, V comparable] struct {
	graph  *Graph
	rank   int
	source func(*Ctx, K) pmap.Map[V]
	maps   map[K]*projected[K, V]
}

func newProjection[K, V comparable](g *Graph, source func(*Ctx, K) pmap.Map[V]) *projection[K, V] {
	g.stale = append(g.stale, nil)
	return &projection[K, V]{graph: g, rank: len(g.stale) - 1, source: source, maps: map[K]*projected[K, V]{}}
}

func (p *projection[K, V]) Get(c *Ctx, key K, id string) V {
	m := p.maps[key]
	if m == nil {
		m = &projected[K, V]{projection: p, key: key, entries: map[string]*projectedEntry[K, V]{}}
		m.owner, m.state, p.maps[key] = m, dirty, m
		m.refresh(p.graph)
	}
	e := m.entries[id]
	if e == nil {
		e = &projectedEntry[K, V]{of: m, id: id}
		e.owner, m.entries[id] = e, e
	}
	c.read(p.graph, &e.node)
	value, _ := m.current.Get(id)
	return value
}

// A projected is the map of one key. Its node has no readers: they read its entries.
type projected[K, V comparable] struct {
	node
	projection *projection[K, V]
	key        K
	current    pmap.Map[V]
	entries    map[string]*projectedEntry[K, V] // those that are being read
}

func (m *projected[K, V]) derive() bool {
	before := m.current
	if m.current = m.projection.source((*Ctx)(&m.node), m.key); len(m.entries) == 0 {
		return false
	}
	for change := range pmap.Diff(before, m.current) {
		if e := m.entries[change.Key]; e != nil && change.Old != change.New {
			e.markReaders(dirty)
		}
	}
	return false
}

func (m *projected[K, V]) wake() {
	stale := &m.projection.graph.stale[m.projection.rank]
	*stale = append(*stale, &m.node)
}

func (m *projected[K, V]) release() {}

type projectedEntry[K, V comparable] struct {
	node
	of *projected[K, V]
	id string
}

func (e *projectedEntry[K, V]) derive() bool { return false }
func (e *projectedEntry[K, V]) wake()        {}

func (e *projectedEntry[K, V]) release() {
	m := e.of
	if delete(m.entries, e.id); len(m.entries) == 0 {
		delete(m.projection.maps, m.key)
		m.retire(m.projection.graph)
	}
}
