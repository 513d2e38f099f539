// Package incr keeps derived values up to date at a cost that follows what changed.
//
// Inputs live in a [Table] or an [Index]. A [Memo] or a [Fold] derives a value with an ordinary
// function, and the graph records what that function read. After an input changes, only functions
// that read it run again, and a result equal to the last one stops the change there. Nothing is
// derived until a [Watch] or a query needs it, and [Graph.Sweep] frees what none needs any more.
//
// As long as each function depends only on its key and on what it reads through its [Ctx], every
// value equals what a new graph would derive from the same inputs, whatever their history.
//
// A graph and all that belongs to it must be used by one goroutine at a time. Inputs must not be
// set from inside a derivation, and derivations must not form a cycle.
//
// Tables, indexes, memos, folds and projections have fields of functions rather than methods. Go
// compiles a generic type's methods again in every package that can reach it, even through another
// package's private fields, and that made each importer of the registry take seconds to build.
package incr

// A Graph connects inputs to what is derived from them. The zero Graph is ready for use.
type Graph struct {
	woken   []*Watch
	orphans []*node   // nodes that lost their last reader
	stale   [][]*node // by the rank of their projection
	spare   [][]edge  // see node.run
	work    Work
}

// Work counts what a graph has done. Unlike time, it is the same in every run.
type Work struct {
	Derivations, Reads int
	Checks             int // of earlier reads, to learn whether a derivation must run again
}

// Work returns the counts so far.
func (g *Graph) Work() Work { return g.work }

// project brings the projections up to date. One can make only later ones stale.
func (g *Graph) project() {
	for rank := 0; rank < len(g.stale); rank++ {
		for _, n := range g.stale[rank] {
			n.refresh(g)
		}
		g.stale[rank] = nil
	}
}

// Settle runs every watch whose inputs have changed.
func (g *Graph) Settle() {
	g.project()
	for _, w := range g.woken {
		w.refresh(g)
	}
	clear(g.woken)
	g.woken = g.woken[:0]
}

// Sweep frees the values that have had no reader since the Sweep before, and what only they read. Until
// then they can be taken up again for free.
func (g *Graph) Sweep() {
	var spared []*node
	listed := g.orphans
	g.orphans = nil
	for _, n := range listed {
		if n.lately && len(n.readers) == 0 {
			n.lately, spared = false, append(spared, n)
		} else {
			g.orphans = append(g.orphans, n)
		}
	}
	// Freeing a node orphans what only it read, which goes with it.
	for len(g.orphans) > 0 {
		n := g.orphans[len(g.orphans)-1]
		g.orphans = g.orphans[:len(g.orphans)-1]
		n.orphaned = false
		if len(n.readers) == 0 {
			n.owner.release()
			n.dropReads(g, 0)
		}
	}
	g.orphans = spared
}

// A Watch is a function that runs again whenever something it read has changed.
type Watch struct {
	node
	graph *Graph
	run   func(*Ctx)
}

// Watch calls run now, and from [Graph.Settle] until the watch is stopped.
func (g *Graph) Watch(run func(*Ctx)) *Watch {
	w := &Watch{graph: g, run: run}
	w.owner = w
	g.project()
	w.state = dirty
	w.refresh(g)
	return w
}

// Query calls run once, to read values without following them.
func (g *Graph) Query(run func(*Ctx)) { g.Watch(run).Stop() }

// Stop ends the watch.
func (w *Watch) Stop() { w.retire(w.graph) }

func (w *Watch) derive() bool {
	w.run((*Ctx)(&w.node))
	return false
}

func (w *Watch) wake() { w.graph.woken = append(w.graph.woken, w) }

func (w *Watch) release() {}
