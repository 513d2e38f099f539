// Package feed runs registry sources and hands their records to one consumer.
//
// The consumer never sees part of a source's first listing, part of an Apply call, or a gap between
// a source and its replacement. Records are coalesced by object, so a slow consumer costs at most
// one record per object and never delays a source. Every string that the consumer gets is UTF-8.
package feed

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairway-mesh/fairway/registry"
)

// Options configure a [Feed]. Both fields may be nil.
type Options struct {
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// A Policy says how much a source matters. The zero Policy is that of a required source: readiness
// waits for it without limit, and its failure ends [Feed.Run].
type Policy struct {
	Optional bool
	Wait     time.Duration // how long readiness waits for an optional source's first listing
}

// A Batch is all that changed since the previous one.
type Batch struct {
	// Records has at most one record per object. It may delete an object that no batch has held.
	Records []registry.Record
	// Since is when the oldest of the records arrived, and zero without any.
	Since time.Time
	// Ready says that this batch and those before it hold the first listing of every required
	// source, and of every optional one that synced in time. Once true, it stays true.
	Ready bool
}

// A Feed merges the records of a changing set of sources. Its methods are safe for concurrent use.
type Feed struct {
	log     *slog.Logger
	changed chan struct{}
	failed  chan error // the first failure of a required source
	running sync.WaitGroup

	mu      sync.Mutex
	start   func(*instance) // nil outside Run
	slots   map[string]*slot
	pending Batch
	index   map[registry.Ref]int // positions in pending.Records
}

// New returns a feed with no sources.
func New(options Options) *Feed {
	f := &Feed{
		log:     options.Logger,
		changed: make(chan struct{}, 1),
		failed:  make(chan error, 1),
		slots:   map[string]*slot{},
	}
	if f.log == nil {
		f.log = slog.New(slog.DiscardHandler)
	}
	if options.Metrics != nil {
		options.Metrics.MustRegister(newCollector(f))
	}
	return f
}

// Run runs the sources until ctx ends or a required one fails, and returns once all have stopped.
// Call it once.
func (f *Feed) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	f.mu.Lock()
	f.start = func(in *instance) { in.start(ctx) }
	for _, s := range f.slots {
		f.start(s.incoming)
	}
	f.checkReady()
	f.mu.Unlock()

	var err error
	select {
	case <-ctx.Done():
	case err = <-f.failed:
	}

	f.mu.Lock()
	f.start = nil
	for _, s := range f.slots {
		s.stopWaiting()
	}
	f.mu.Unlock()
	cancel()
	f.running.Wait()
	return err
}

// Add starts a source, before or during Run. If its name is taken, it replaces that source: the old
// one keeps serving until the new one has synced, and then one batch swaps their records.
func (f *Feed) Add(source registry.Source, policy Policy) {
	name := escape(source.Name())
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.slots[name]
	if s == nil {
		s = &slot{name: name, state: Syncing, since: time.Now()}
		f.slots[name] = s
	}
	s.policy = policy
	s.incoming.stop()
	s.incoming = &instance{feed: f, slot: s, source: source, held: new(listing)}
	if f.start != nil {
		f.start(s.incoming)
	}
	f.review(s)
}

// Remove stops the named source, if there is one, and deletes all its objects in one batch.
func (f *Feed) Remove(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	name = escape(name)
	s := f.slots[name]
	if s == nil {
		return
	}
	delete(f.slots, name)
	s.serving.stop()
	s.incoming.stop()
	s.stopWaiting()
	for o := range s.objects {
		f.enqueue(registry.Record{Ref: o.in(name)})
	}
	f.log.Info("source removed", "source", name, "objects", len(s.objects))
	f.checkReady()
}

// Changed receives a value whenever Take has something new: records, or readiness.
func (f *Feed) Changed() <-chan struct{} { return f.changed }

// Take returns what has changed since it was last called. It does not wait.
func (f *Feed) Take() Batch {
	f.mu.Lock()
	defer f.mu.Unlock()
	batch := f.pending
	f.pending, f.index = Batch{Ready: batch.Ready}, nil
	select {
	case <-f.changed:
	default:
	}
	return batch
}

// enqueue adds a record to the next batch. The caller holds f.mu, as for all that follows.
func (f *Feed) enqueue(record registry.Record) {
	if i, found := f.index[record.Ref]; found {
		f.pending.Records[i] = record
		return
	}
	if f.index == nil {
		f.index, f.pending.Since = make(map[registry.Ref]int, cap(f.pending.Records)), time.Now()
		f.signal()
	}
	f.index[record.Ref] = len(f.pending.Records)
	f.pending.Records = append(f.pending.Records, record)
}

func (f *Feed) checkReady() {
	if f.pending.Ready || f.start == nil {
		return
	}
	for _, s := range f.slots {
		if s.awaited() {
			return
		}
	}
	f.pending.Ready = true
	f.signal()
}

func (f *Feed) signal() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}
