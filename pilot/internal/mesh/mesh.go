// Package mesh holds the state of one control plane: it takes in the sources' records, and keeps
// every attached stream supplied with what follows from them.
//
// The records and the mesh config are the only state. All else is derived in one incremental graph,
// under one lock that is never held across I/O, and can be thrown away and derived again.
package mesh

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
)

// Kinds returns the custom resources that a mesh with a DNS domain reads.
func Kinds(domain string) []kinds.Kind { return config.Kinds(domain) }

// Options are fixed for the life of a [Mesh].
type Options struct {
	LocalCluster   string
	Domain         string
	SourceOrder    []string // the registries other than Kubernetes and files, best first
	ZtunnelAccount string   // as "namespace/name"
	Revision       revision.Identity

	// FetchesCredentials says that a source delivers the Secrets that the config refers to.
	FetchesCredentials bool

	Handover HandoverTimes

	Logger  *slog.Logger          // may be nil
	Metrics prometheus.Registerer // may be nil
}

// A Mesh is safe for concurrent use.
type Mesh struct {
	options Options
	metrics *metrics
	ready   chan struct{}

	attaching queue
	reloading sync.Mutex // held for a whole reload, and taken before mu
	copy      meshCopy

	mu        sync.Mutex
	records   records
	state     *State
	backlog   *[]func(*State) // during a reload, the edits that the next state has yet to see
	clients   map[*client]bool
	followers map[*follower]bool
	findings  findingsIndex
	placed    placements
	history   []Change
	changedAt time.Time // of the change that is being applied
	checks    int       // self-checks so far
}

// New returns an empty mesh, which serves nobody until a batch says that it is ready.
func New(config *meshconfig.Config, options Options) *Mesh {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	m := &Mesh{
		options:   options,
		ready:     make(chan struct{}),
		records:   records{values: map[registry.Ref]registry.Value{}, problems: map[registry.Ref][]registry.Problem{}},
		clients:   map[*client]bool{},
		followers: map[*follower]bool{},
		findings:  newFindings(),
	}
	m.state, m.metrics = newState(config, options, m.records), newMetrics(m)
	m.state.live = true
	return m
}

// Ready is closed once the first listing of every required source has been processed.
func (m *Mesh) Ready() <-chan struct{} { return m.ready }

func (m *Mesh) isReady() bool {
	select {
	case <-m.ready:
		return true
	default:
		return false
	}
}

// Apply makes a batch take effect, and publishes what it changes before it returns.
func (m *Mesh) Apply(batch feed.Batch) {
	m.change(batch.Since, func() {
		if len(m.records.values) == 0 {
			m.records.values = make(map[registry.Ref]registry.Value, len(batch.Records))
		}
		for _, record := range batch.Records {
			m.put(record)
		}
		if batch.Ready && !m.isReady() {
			m.follow(newFollower(deriveFindings, m.updateFindings))
			close(m.ready)
		}
	})
}

func (m *Mesh) put(record registry.Record) {
	ref, old := record.Ref, m.records.values[record.Ref]
	if ref.Kind == registry.KindServiceEntry {
		m.findings.touched = append(m.findings.touched, ref)
	}
	changed := (old == nil) != (record.Value == nil) || old != nil && !old.Equal(record.Value)
	if changed {
		m.remember(record, old)
		m.placed.count(ref, old, -1)
		m.placed.count(ref, record.Value, 1)
		m.startHandover(ref, old, record.Value)
	} else {
		record.Value = old
	}
	if changed || !slices.Equal(record.Problems, m.records.problems[ref]) {
		m.records.put(record)
		m.copy.note(record)
		m.edit(func(s *State) {
			s.stated.put(record, old)
			if changed {
				s.put(ref, old, record.Value)
			}
		})
	}
}

// change runs edit under the lock, brings everything up to date, and then tells the listeners.
func (m *Mesh) change(seen time.Time, edit func()) {
	m.mu.Lock()
	m.changedAt = seen
	edit()
	m.state.graph.Settle()
	m.changedAt = time.Time{}
	announce := m.concludeFindings()
	m.mu.Unlock()
	announce()
}

// Read calls query with the present state. Nothing is pushed meanwhile, so it must be brief, and
// must keep nothing but immutable values.
func (m *Mesh) Read(query func(*incr.Ctx, *State)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.graph.Query(func(c *incr.Ctx) { query(c, m.state) })
}

// Pod returns a pod, also one outside the discovery selectors, or nil.
func (m *Mesh) Pod(cluster, namespace, name string) *registry.Workload {
	m.mu.Lock()
	defer m.mu.Unlock()
	pod, _ := m.records.values[registry.Ref{Source: cluster, Kind: registry.KindPod, Namespace: namespace, Name: name}].(*registry.Workload)
	return pod
}

// Namespaces returns those that exist or hold an object.
func (m *Mesh) Namespaces() map[string]bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := map[string]bool{}
	for ref := range m.records.values {
		if ref.Kind == registry.KindNamespace {
			all[ref.Name] = true
		} else if ref.Namespace != "" {
			all[ref.Namespace] = true
		}
	}
	return all
}
