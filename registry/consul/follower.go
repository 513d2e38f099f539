package consul

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/fairway-mesh/fairway/registry"
)

const (
	// The burst is that of an agent's own limiter, and lets a large catalog start without a wait.
	readsPerSecond, readBurst = 100, 1000
	// roundSize bounds how long news waits for the reads under way.
	roundSize = 16
	// sweepInterval bounds the life of what no index announces, such as a change of ACL policy.
	sweepInterval = 10 * time.Minute
)

// A follower keeps the catalog up to date. It takes in lists only between two rounds of reads, so a
// change after a read always brings a list that is compared with that read.
type follower struct {
	client  *client
	catalog *catalog
	sink    registry.Sink
	limiter *rate.Limiter

	serviceLists chan answer[map[string]bool]
	nodeLists    chan answer[nodeVersions]
	checkLists   chan answer[checkList]

	listed  map[string]bool // nil before the first list
	bases   map[string]basis
	changed queue // services known to have changed
	// suspect are the others, after the list of services has moved: it does not say for which.
	suspect queue

	synced  bool
	resume  <-chan time.Time // set while reads pause after a failure
	retry   backoff
	failure struct{ services, nodes, checks, reads, reported error }
}

func newFollower(c *client, options Options, sink registry.Sink) *follower {
	return &follower{
		client: c, catalog: newCatalog(options), sink: sink,
		limiter:      rate.NewLimiter(readsPerSecond, readBurst),
		serviceLists: make(chan answer[map[string]bool]),
		nodeLists:    make(chan answer[nodeVersions]),
		checkLists:   make(chan answer[checkList]),
		bases:        map[string]basis{},
	}
}

func (f *follower) run(ctx context.Context) {
	sweeps := time.NewTicker(sweepInterval)
	defer sweeps.Stop()
	now := make(chan struct{})
	close(now)
	for {
		var due <-chan struct{}
		if f.changed.len()+f.suspect.len() > 0 && f.resume == nil {
			due = now
		}
		select {
		case a := <-f.serviceLists:
			if f.failure.services = a.err; a.err == nil && a.moved {
				f.takeServices(a.list)
			}
		case a := <-f.nodeLists:
			if f.failure.nodes = a.err; a.err == nil {
				f.compare(func(_ string, b basis) bool { return b.hasNodes(a.list) })
			}
		case a := <-f.checkLists:
			if f.failure.checks = a.err; a.err == nil {
				f.compare(func(name string, b basis) bool { return b.hasChecks(name, a.list) })
			}
		case <-sweeps.C:
			f.sweep()
		case <-f.resume:
			f.resume = nil
		case <-due:
			f.round(ctx)
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
		f.report()
	}
}

func (f *follower) takeServices(listed map[string]bool) {
	f.listed = listed
	for name := range f.bases {
		if !listed[name] {
			f.changed.add(name)
		}
	}
	for name := range listed {
		if _, read := f.bases[name]; !read {
			f.changed.add(name)
		}
	}
	f.sweep()
}

func (f *follower) sweep() {
	for name := range f.bases {
		f.suspect.add(name)
	}
}

func (f *follower) compare(current func(name string, b basis) bool) {
	for name, b := range f.bases {
		if !current(name, b) {
			f.changed.add(name)
		}
	}
}

// round reads the next few services. Each queue gets a share, so that neither starves.
func (f *follower) round(ctx context.Context) {
	names := f.changed.take(roundSize - min(f.suspect.len(), roundSize/4))
	f.suspect.drop(names)
	names = append(names, f.suspect.take(roundSize-len(names))...)
	f.changed.drop(names)

	readings := f.read(ctx, names)
	f.failure.reads = nil
	for i, name := range names {
		switch r := readings[i]; {
		case r.err != nil:
			f.failure.reads = r.err
			f.changed.add(name)
		case len(r.entries) == 0 && !f.listed[name]:
			delete(f.bases, name)
			f.catalog.remove(name)
		default:
			f.bases[name] = basisOf(r.entries)
			f.catalog.put(name, r.entries)
		}
	}
	if f.failure.reads != nil {
		f.resume = time.After(f.retry.next())
	} else {
		f.retry = 0
	}
}

type reading struct {
	entries []*api.ServiceEntry
	err     error
}

func (f *follower) read(ctx context.Context, names []string) []reading {
	readings := make([]reading, len(names))
	var reads errgroup.Group
	reads.SetLimit(maxReads)
	for i, name := range names {
		if !isServiceName(name) {
			continue // it cannot be served, and may not even fit in a URL
		}
		reads.Go(func() error {
			r := &readings[i]
			if r.err = f.limiter.Wait(ctx); r.err == nil {
				r.entries, r.err = f.client.instances(ctx, name)
			}
			return nil
		})
	}
	_ = reads.Wait() // each reading holds its own error

	readable := sync.OnceValue(func() error { return f.client.readable(ctx) })
	for i, r := range readings {
		if r.err == nil && len(r.entries) == 0 && isServiceName(names[i]) {
			readings[i].err = readable()
		}
	}
	return readings
}

func (f *follower) report() {
	if !f.synced && f.complete() {
		defer f.sink.Synced()
		f.synced = true
	}
	if f.synced {
		if changes := f.catalog.changes(); len(changes) > 0 {
			f.sink.Apply(changes...)
		}
	}
	err := cmp.Or(f.failure.services, f.failure.nodes, f.failure.checks, f.failure.reads)
	if err != nil || f.failure.reported != nil {
		f.failure.reported = err
		f.sink.SetHealth(err)
	}
}

// complete reports whether every listed service has been read.
func (f *follower) complete() bool {
	for name := range f.listed {
		if _, read := f.bases[name]; !read {
			return false
		}
	}
	return f.listed != nil
}
