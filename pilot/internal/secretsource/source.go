// Package secretsource is the source of the Secrets and ConfigMaps that configuration refers to, and of
// the cluster's word on which accounts are entitled to Secrets.
//
// It follows each object by name, and only while the mesh reads it. So nothing else of the cluster's
// Secrets ever reaches this process, and a Role may grant single names.
package secretsource

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

const (
	releaseInterval = 5 * time.Second // how often to look for what is no longer read
	requestTimeout  = 30 * time.Second
	firstRetry      = 200 * time.Millisecond
	maxRetry        = 8 * time.Second
)

// Config configures a [Source].
type Config struct {
	Core    coreclient.CoreV1Interface
	Reviews authorizationclient.SubjectAccessReviewInterface
	Demand  func() gatewaystate.Demand
	// Signing are the Secrets of the mesh's CA, whose keys no proxy may have.
	Signing []credential.Name
}

// A Source delivers a value for all that is in demand.
type Source struct {
	config Config
	grown  chan struct{}
	sink   registry.Sink

	mu     sync.Mutex
	faults map[registry.Ref]error
}

// New returns a source.
func New(config Config) *Source {
	return &Source{config: config, grown: make(chan struct{}, 1), faults: map[registry.Ref]error{}}
}

// Name implements [registry.Source].
func (*Source) Name() string { return gatewaystate.CredentialSource }

// Wake says that the demand has grown. It never blocks.
func (s *Source) Wake() {
	select {
	case s.grown <- struct{}{}:
	default:
	}
}

// Run implements [registry.Source]. Its first listing is empty, since the demand follows from the
// other sources' listings.
func (s *Source) Run(ctx context.Context, sink registry.Sink) error {
	s.sink = sink
	sink.Synced()
	objects := followers[credential.Name]{source: s, ref: refOfObject, follow: s.followObject}
	accounts := followers[gatewaystate.ServiceAccount]{source: s, ref: refOfAccount, follow: s.followAccount}
	defer objects.running.Wait()
	defer accounts.running.Wait()
	release := time.Tick(releaseInterval)
	for {
		demand := s.config.Demand()
		objects.match(ctx, demand.Credentials)
		accounts.match(ctx, demand.Accounts)
		select {
		case <-ctx.Done():
			return nil
		case <-s.grown:
		case <-release:
		}
	}
}

// setFault notes why an object cannot be followed, or with nil that it can.
func (s *Source) setFault(ref registry.Ref, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil:
		s.faults[ref] = err
	case s.faults[ref] == nil:
		return
	default:
		delete(s.faults, ref)
	}
	if len(s.faults) == 0 {
		s.sink.SetHealth(nil)
		return
	}
	first := slices.MinFunc(slices.Collect(maps.Keys(s.faults)), registry.Ref.Compare)
	s.sink.SetHealth(fmt.Errorf("%d cannot be followed, such as %s: %w", len(s.faults), first, s.faults[first]))
}

// followers run one goroutine for each key that is in demand.
type followers[K comparable] struct {
	source *Source
	ref    func(K) registry.Ref
	follow func(context.Context, K)

	stops   map[K]func()
	running sync.WaitGroup
}

func (f *followers[K]) match(ctx context.Context, keys []K) {
	before := f.stops
	f.stops = make(map[K]func(), len(keys))
	for _, key := range keys {
		f.stops[key] = before[key]
		if before[key] == nil {
			f.stops[key] = f.start(ctx, key)
		}
		delete(before, key)
	}
	for key, stop := range before {
		stop()
		f.source.sink.Apply(registry.Record{Ref: f.ref(key)})
		f.source.setFault(f.ref(key), nil)
	}
}

func (f *followers[K]) start(ctx context.Context, key K) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	f.running.Go(func() {
		defer close(done)
		f.follow(ctx, key)
	})
	return func() {
		cancel()
		<-done
	}
}

func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}
