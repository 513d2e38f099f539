package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fairway-mesh/fairway/registry"
)

// An object is a Ref within one source.
type object struct{ kind, namespace, name string }

func objectOf(ref registry.Ref) object { return object{ref.Kind, ref.Namespace, ref.Name} }

func (o object) in(source string) registry.Ref {
	return registry.Ref{Source: source, Kind: o.kind, Namespace: o.namespace, Name: o.name}
}

// A slot holds the state of one source name, which lasts when the source is replaced. Feed.mu guards it.
type slot struct {
	name     string
	policy   Policy
	serving  *instance           // the latest instance to have synced
	incoming *instance           // an instance that has yet to sync
	objects  map[object]struct{} // what the consumer has been given

	wait    *time.Timer // bounds the wait for an optional source; a replacement does not restart it
	overdue bool

	state State
	since time.Time
}

// awaited reports whether readiness has to wait for the slot.
func (s *slot) awaited() bool {
	return s.serving == nil && (!s.policy.Optional || !s.overdue)
}

func (s *slot) stopWaiting() {
	if s.wait != nil {
		s.wait.Stop()
	}
}

// An instance is one run of a source, and that run's Sink. Feed.mu guards its mutable fields.
type instance struct {
	feed   *Feed
	slot   *slot
	source registry.Source

	cancel  context.CancelFunc
	stopped bool     // whatever it still says is ignored
	held    *listing // its first listing; nil once it has synced
	health  error
}

// start runs the source. The caller holds Feed.mu.
func (in *instance) start(ctx context.Context) {
	f, s := in.feed, in.slot
	if s.policy.Optional && s.wait == nil {
		s.wait = time.AfterFunc(s.policy.Wait, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			s.overdue = true
			f.review(s)
		})
	}
	ctx, in.cancel = context.WithCancel(ctx)
	f.running.Go(func() {
		if err := in.source.Run(ctx, in); ctx.Err() == nil {
			in.quit(err)
		}
	})
}

// stop ends the instance, which may be nil, without waiting for it. The caller holds Feed.mu.
func (in *instance) stop() {
	if in == nil {
		return
	}
	in.stopped, in.held = true, nil
	if in.cancel != nil {
		in.cancel()
	}
}

// quit handles a source that returned unasked. What it had delivered stays.
func (in *instance) quit(err error) {
	f, s := in.feed, in.slot
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil && in.held != nil {
		err = errors.New("stopped before its first listing")
	}
	if in.stopped || err == nil {
		return
	}
	in.health, s.overdue = err, true
	if !s.policy.Optional {
		select {
		case f.failed <- fmt.Errorf("source %s: %w", s.name, err):
		default:
		}
	}
	f.review(s)
}

// Apply implements [registry.Sink].
func (in *instance) Apply(records ...registry.Record) {
	records = admit(records)
	in.feed.mu.Lock()
	defer in.feed.mu.Unlock()
	if in.stopped {
		return
	}
	if in.held != nil {
		in.held.expect(len(records))
	}
	for _, record := range records {
		record.Ref.Source = in.slot.name
		if o := objectOf(record.Ref); in.held != nil {
			in.held.put(o, record)
		} else {
			in.publish(o, record)
		}
	}
}

func (in *instance) publish(o object, record registry.Record) {
	objects := in.slot.objects
	if !record.Gone() {
		objects[o] = struct{}{}
	} else if _, known := objects[o]; known {
		delete(objects, o)
	} else {
		return
	}
	in.feed.enqueue(record)
}

// Synced implements [registry.Sink]. It puts the instance in the place of the one before it.
func (in *instance) Synced() {
	f, s := in.feed, in.slot
	f.mu.Lock()
	defer f.mu.Unlock()
	if in.held == nil {
		return
	}
	for o := range s.objects {
		if !in.held.has(o) {
			f.enqueue(registry.Record{Ref: o.in(s.name)})
		}
	}
	s.objects = make(map[object]struct{}, len(in.held.records))
	f.pending.Records = slices.Grow(f.pending.Records, len(in.held.records))
	for _, record := range in.held.records {
		in.publish(objectOf(record.Ref), record)
	}
	f.log.Info("source synced", "source", s.name, "objects", len(s.objects), "replacement", s.serving != nil)
	s.serving.stop()
	s.stopWaiting()
	s.serving, s.incoming, in.held = in, nil, nil
	f.review(s)
}

// SetHealth implements [registry.Sink].
func (in *instance) SetHealth(err error) {
	in.feed.mu.Lock()
	defer in.feed.mu.Unlock()
	if !in.stopped {
		in.health = err
		in.feed.review(in.slot)
	}
}
