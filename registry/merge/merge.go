// Package merge applies Fairway's precedence rule to the records of any number of sources. It says
// who owns a hostname for a client, and reports each definition that loses.
//
// It runs the control plane's own merge. Its answers depend on the present records alone, never on
// the order in which they came.
package merge

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/merger"
)

// Options are the settings of the whole mesh. Each may be left empty.
type Options struct {
	// LocalCluster is the source whose copy of a Kubernetes Service leads. "Kubernetes" by default.
	LocalCluster string
	// Domain ends the hostnames of Kubernetes Services. "cluster.local" by default.
	Domain string
	// SourceOrder ranks the sources of [registry.ClassOther], best first. Those not listed come last.
	SourceOrder []string
	// DefaultExportTo applies to a service that has no ExportTo. Empty exports it to all.
	DefaultExportTo registry.ExportTo
}

// A Registry holds the records of all sources. Its methods are safe for concurrent use.
type Registry struct {
	mu     sync.Mutex
	graph  incr.Graph
	merged *merger.Registry
	swept  int // the graph's derivations at its last sweep
}

// New returns an empty registry.
func New(options Options) *Registry {
	r := new(Registry)
	r.merged = merger.New(&r.graph, merger.Options{
		LocalCluster:    cmp.Or(options.LocalCluster, "Kubernetes"),
		Domain:          cmp.Or(options.Domain, "cluster.local"),
		SourceOrder:     slices.Clone(options.SourceOrder),
		DefaultExportTo: slices.Clone(options.DefaultExportTo),
	})
	// Followed, so that a change looks again only at the hostnames that it concerns.
	r.graph.Watch(func(c *incr.Ctx) { r.merged.Conflicts(c) })
	return r
}

// Put makes the records take effect together. Each replaces what its Ref declared before, and one
// without a Value deletes it. A value must not change afterwards.
func (r *Registry) Put(records ...registry.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range records {
		r.merged.Put(record.Ref, record.Value)
	}
	r.graph.Settle()
	r.sweep()
}

// A Client is the place from which a hostname is resolved.
type Client struct {
	Namespace string
	Cluster   string // the local one if empty
}

// Resolve returns the service that owns a full hostname for a client, if there is one. A wildcard
// service is found by its own name, such as "*.example.com", and an alias is not followed.
func (r *Registry) Resolve(hostname string, client Client) (service Service, found bool) {
	hostname = strings.ToLower(strings.TrimSuffix(hostname, "."))
	r.query(func(c *incr.Ctx) {
		if s := r.merged.Resolve(c, hostname, merger.Client{Namespace: client.Namespace, Cluster: client.Cluster}); s != nil {
			service, found = serviceOf(s, r.merged.Endpoints(c, s)), true
		}
	})
	return service, found
}

// Conflicts returns every loss of a hostname, an address or a port, in order of hostname and loser.
func (r *Registry) Conflicts() []Conflict {
	var found []merger.Conflict
	r.query(func(c *incr.Ctx) {
		for _, conflicts := range r.merged.Conflicts(c).All() {
			found = append(found, conflicts...)
		}
	})
	slices.SortFunc(found, merger.Conflict.Compare)
	var all []Conflict
	for _, c := range found {
		all = append(all, Conflict{
			Hostname: c.Hostname, Winner: c.Winner, Loser: c.Loser, Rule: string(c.Rule), Partial: c.Partial, Reason: c.Reason, Remedy: c.Remedy,
		})
	}
	return all
}

func (r *Registry) query(read func(*incr.Ctx)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.graph.Query(read)
	r.sweep()
}

// sweepAfter is how many derivations pass between sweeps. Without sweeps, each name that was ever asked
// for would be kept; with one after every call, so would no index.
const sweepAfter = 10_000

func (r *Registry) sweep() {
	if done := r.graph.Work().Derivations; done-r.swept >= sweepAfter {
		r.swept = done
		r.graph.Sweep()
	}
}
