package jwks

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fairway-mesh/fairway/registry"
)

const (
	firstRetry = time.Second
	maxRetry   = time.Minute
	// maxAge is how long keys outlast their server, so that its outage is not the mesh's.
	maxAge = 24 * time.Hour
	// maxFetches may be under way for one namespace.
	maxFetches = 8
)

// Config configures a [Source].
type Config struct {
	Guard   Guard
	Refresh time.Duration

	Logger     *slog.Logger          // may be nil
	Registerer prometheus.Registerer // may be nil
}

// A Source keeps a [Result] current for each origin that is in demand.
type Source struct {
	refresh time.Duration
	fetch   func(context.Context, Request) (Set, error)
	log     *slog.Logger
	fetches *prometheus.CounterVec
	demand  atomic.Pointer[Demand]
	changed chan struct{}
}

// NewSource returns a source.
func NewSource(config Config) *Source {
	client := sync.OnceValue(func() *http.Client { return newClient(config.Guard) }) // its roots take memory
	return &Source{
		refresh: config.Refresh, log: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), changed: make(chan struct{}, 1),
		fetch: func(ctx context.Context, r Request) (Set, error) { return fetch(ctx, client(), r) },
		fetches: promauto.With(config.Registerer).NewCounterVec(prometheus.CounterOpts{
			Name: "fairway_jwks_fetches_total", Help: "Fetches of the key sets of RequestAuthentications, by whether they were ok or failed.",
		}, []string{"result"}),
	}
}

// Name implements [registry.Source].
func (*Source) Name() string { return SourceName }

// Want replaces the demand. It never blocks.
func (s *Source) Want(demand Demand) {
	s.demand.Store(&demand)
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// A follower fetches from one origin.
type follower struct {
	Origin
	timeout atomic.Int64        // the longest that a rule allows
	slots   *semaphore.Weighted // its namespace's
	stop    func()
}

// Run implements [registry.Source]. Its first listing is empty, so that nothing waits for a fetch.
// A fetch that fails is its policy's problem, and leaves the source healthy.
func (s *Source) Run(ctx context.Context, sink registry.Sink) error {
	sink.Synced()
	var running sync.WaitGroup
	defer running.Wait()
	followers := map[Origin]*follower{}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.changed:
		}
		timeouts, slots := longestTimeouts(*s.demand.Load()), map[string]*semaphore.Weighted{}
		for origin, f := range followers {
			slots[origin.Namespace] = f.slots
			if _, wanted := timeouts[origin]; !wanted {
				f.stop()
				delete(followers, origin)
				sink.Apply(registry.Record{Ref: origin.ref()})
			}
		}
		for origin, timeout := range timeouts {
			if f := followers[origin]; f != nil {
				f.timeout.Store(int64(timeout))
				continue
			}
			slots[origin.Namespace] = cmp.Or(slots[origin.Namespace], semaphore.NewWeighted(maxFetches))
			ctx, cancel := context.WithCancel(ctx)
			done := make(chan struct{})
			f := &follower{Origin: origin, slots: slots[origin.Namespace], stop: func() { cancel(); <-done }}
			f.timeout.Store(int64(timeout))
			followers[origin] = f
			running.Go(func() {
				defer close(done)
				s.follow(ctx, f, sink)
			})
		}
	}
}

func longestTimeouts(demand Demand) map[Origin]time.Duration {
	timeouts := map[Origin]time.Duration{}
	for _, requests := range demand.All() {
		for _, r := range requests {
			timeouts[r.Origin] = max(timeouts[r.Origin], r.Timeout)
		}
	}
	return timeouts
}

func (s *Source) follow(ctx context.Context, f *follower, sink registry.Sink) {
	var (
		last      Result
		fetchedAt time.Time
	)
	for retry := firstRetry; f.slots.Acquire(ctx, 1) == nil; {
		keys, err := s.fetch(ctx, Request{f.Origin, time.Duration(f.timeout.Load())})
		f.slots.Release(1)
		if ctx.Err() != nil {
			return
		}
		result, pause := Result{Keys: keys}, s.refresh
		if err == nil {
			fetchedAt, retry = time.Now(), firstRetry
			s.fetches.WithLabelValues("ok").Inc()
		} else {
			result.Fault, pause, retry = faultOf(err), min(retry, s.refresh), min(2*retry, maxRetry)
			if time.Since(fetchedAt) < maxAge && !errors.Is(err, errNoKeys) { // a set without keys revokes them
				result.Keys = last.Keys
			}
			if result.Fault != last.Fault {
				s.log.Warn("cannot fetch keys", "namespace", f.Namespace, "url", f.String(), "error", err)
			}
			s.fetches.WithLabelValues("failed").Inc()
		}
		if result != last {
			sink.Apply(Record(f.Origin, result))
		}
		last = result
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(pause, 0.1)):
		}
	}
}
