package incr

// A Ctx is passed to a derivation, and records what it reads. It is valid only during that call.
type Ctx node

// A state is the reasons why a node may be out of date.
type state uint8

const (
	clean   state = 0
	suspect state = 1 << iota // something upstream changed, but perhaps not what this node read
	dirty                     // something that it read has changed
	partial                   // of a fold: some of its members have woken
)

// A node is the graph's bookkeeping for one value.
type node struct {
	owner    owner
	reads    []edge // in the order they were made
	readers  []edge
	only     [1]edge // holds readers until there is a second, which most nodes never have
	cursor   int32   // while deriving: how many reads have been made
	state    state
	orphaned bool // listed in Graph.orphans
	lately   bool // it has had a reader since the last sweep
	derived  bool // of a memo's entry: it has a value
}

// An owner holds a node's value.
type owner interface {
	derive() (changed bool)
	wake()    // the node is no longer clean
	release() // the node is being freed
}

// An edge is stored at both of its ends. Each copy knows where the other is, so removal is O(1).
type edge struct {
	peer *node
	back int32
}

// read records that the running derivation depends on source. A derivation that repeats the reads
// of its last run, as most do, reuses their edges.
func (c *Ctx) read(g *Graph, source *node) {
	n := (*node)(c)
	g.work.Reads++
	if int(n.cursor) >= len(n.reads) || n.reads[n.cursor].peer != source {
		n.dropReads(g, n.cursor)
		n.reads = append(n.reads, edge{source, int32(len(source.readers))})
		source.addReader(edge{n, n.cursor})
	}
	n.cursor++
}

func (n *node) addReader(reader edge) {
	switch count := len(n.readers); {
	case n.readers == nil:
		n.readers = n.only[:0]
	case count == cap(n.readers): // append would grow a long list by a quarter, and leave five times its size as garbage
		n.readers, n.only = append(make([]edge, 0, 2*count), n.readers...), [1]edge{}
	}
	n.readers = append(n.readers, reader)
}

// dropReads forgets all reads but the first keep.
func (n *node) dropReads(g *Graph, keep int32) {
	for i := len(n.reads) - 1; i >= int(keep); i-- {
		source, at := n.reads[i].peer, n.reads[i].back
		last := len(source.readers) - 1
		moved := source.readers[last]
		source.readers[at], moved.peer.reads[moved.back].back = moved, at
		source.readers[last], n.reads[i] = edge{}, edge{}
		source.readers = source.readers[:last]
		if source.lately = true; last == 0 && !source.orphaned {
			source.orphaned = true
			g.orphans = append(g.orphans, source)
		}
	}
	n.reads = n.reads[:keep]
}

// retire detaches a node that nothing reads, so that it never runs again.
func (n *node) retire(g *Graph) {
	n.dropReads(g, 0)
	n.state = clean
}

// mark adds to the node's state, and makes all that depends on it suspect.
func (n *node) mark(s state) {
	was := n.state
	n.state |= s
	if was == clean {
		n.owner.wake()
		n.markReaders(suspect)
	}
}

func (n *node) markReaders(s state) {
	for _, reader := range n.readers {
		reader.peer.mark(s)
	}
}

// refresh brings the node up to date. Reads are checked in order, and only up to the first that
// changed: the derivation may no longer make the later ones.
func (n *node) refresh(g *Graph) {
	for i := 0; n.state&(suspect|dirty) == suspect && i < len(n.reads); i++ {
		g.work.Checks++
		n.reads[i].peer.refresh(g)
	}
	if n.state&(dirty|partial) != 0 {
		g.work.Derivations++
		if n.run(g) {
			n.markReaders(dirty)
		}
	}
	n.state = clean
}

// run derives the node's value. A first run notes its reads in a borrowed list, and keeps a copy that fits.
func (n *node) run(g *Graph) (changed bool) {
	first := n.reads == nil
	if last := len(g.spare) - 1; first && last >= 0 {
		n.reads, g.spare = g.spare[last], g.spare[:last]
	}
	n.cursor = 0
	changed = n.owner.derive()
	n.dropReads(g, n.cursor)
	if borrowed := n.reads; first && borrowed != nil {
		n.reads = append([]edge(nil), borrowed...)
		clear(borrowed)
		g.spare = append(g.spare, borrowed[:0])
	}
	return changed
}
