package sourcetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/registry"
)

// patience bounds every wait. It only ever elapses on a failure.
const patience = 2 * time.Minute

// A Recorder runs a source and keeps what it delivers. It is safe for concurrent use.
type Recorder struct {
	name string
	done chan struct{} // closed once Run has returned

	mu         sync.Mutex
	state      State
	first      State
	invariants []func(State) error
	delivered  []delivery
	breaches   []error // of the contract
	returned   bool
}

// Start runs a source until the test ends. The test fails if the source breaks a rule of
// [registry.Source], [registry.Sink] or [registry.Value], or if its Run returns early.
func Start(t testing.TB, source registry.Source) *Recorder {
	t.Helper()
	return launch(t, source, false)
}

func launch(t testing.TB, source registry.Source, mayRefuse bool) *Recorder {
	t.Helper()
	r := &Recorder{name: source.Name(), done: make(chan struct{})}
	r.state.Records = map[registry.Ref]registry.Record{}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(r.done)
		err := source.Run(ctx, sink{r})
		r.mu.Lock()
		defer r.mu.Unlock()
		switch r.returned = true; {
		case ctx.Err() != nil && err != nil:
			r.breach(fmt.Errorf("Run must return nil once its context ends, but returned: %w", err))
		case ctx.Err() != nil:
		case err == nil:
			r.breach(errors.New("Run returned nil before its context ended"))
		case mayRefuse && !r.state.Synced:
			r.state.Health = err
		default:
			r.breach(fmt.Errorf("Run failed: %w", err))
		}
	}()
	t.Cleanup(func() {
		cancel()
		select {
		case <-r.done:
		case <-time.After(patience):
			t.Errorf("source %s: Run did not return once its context had ended", r.name)
		}
		if err := r.verdict(); err != nil {
			t.Errorf("source %s: %v", r.name, err)
		}
	})
	return r
}

// State returns a copy of what the source has said so far.
func (r *Recorder) State() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.snapshot()
}

// FirstListing returns the state at the first call of Synced.
func (r *Recorder) FirstListing() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.first
}

// Always fails the test if check fails now, or after any later Apply.
func (r *Recorder) Always(check func(State) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.invariants = append(r.invariants, check)
	r.breach(check(r.state))
}

// Await waits until check passes, and returns the state that it passed on.
func (r *Recorder) Await(t testing.TB, what string, check func(State) error) State {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		last := r.ended()
		state := r.State()
		err := check(state)
		if err == nil {
			return state
		}
		if last || time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v (the source's health: %v)", what, err, state.Health)
		}
		time.Sleep(pause)
	}
}

// AwaitSynced waits for the first listing, and returns the state after it.
func (r *Recorder) AwaitSynced(t testing.TB) State {
	t.Helper()
	return r.Await(t, "the first listing", func(s State) error {
		if !s.Synced {
			return errors.New("Synced has not been called")
		}
		return nil
	})
}

func (r *Recorder) ended() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.returned
}

func (r *Recorder) verdict() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range r.delivered {
		r.breach(d.checkUnchanged())
	}
	return errors.Join(r.breaches...)
}

// The caller of snapshot and breach holds r.mu.

func (r *Recorder) snapshot() State {
	state := r.state
	state.Records = maps.Clone(state.Records)
	return state
}

func (r *Recorder) breach(err error) {
	const most = 10
	if err != nil && len(r.breaches) < most {
		r.breaches = append(r.breaches, err)
	}
}

// A sink is the side of a Recorder that the source sees.
type sink struct{ *Recorder }

func (s sink) Apply(records ...registry.Record) {
	defer s.enter("Apply")()
	for _, record := range records {
		if err := checkRecord(s.name, record); err != nil {
			s.breach(fmt.Errorf("%s: %w", record.Ref, err))
		}
		if record.Gone() {
			delete(s.state.Records, record.Ref)
			continue
		}
		s.state.Records[record.Ref] = record
		s.delivered = append(s.delivered, delivery{record, fingerprint(record.Value)})
	}
	for _, check := range s.invariants {
		s.breach(check(s.state))
	}
}

func (s sink) Synced() {
	defer s.enter("Synced")()
	if !s.state.Synced {
		s.state.Synced = true
		s.first = s.snapshot()
	}
}

func (s sink) SetHealth(err error) {
	defer s.enter("SetHealth")()
	s.state.Health = err
}

func (s sink) enter(method string) (leave func()) {
	s.mu.Lock()
	if s.returned {
		s.breach(fmt.Errorf("%s was called after Run had returned", method))
	}
	return s.mu.Unlock
}
