// Package sourcetest is the conformance suite that every [registry.Source] passes.
//
// Describe how to change your registry in a [Backend], and call [Run]. For cases of your own,
// [Start] runs a source against a sink that checks the same rules.
package sourcetest

import (
	"errors"
	"fmt"
	"testing"

	"github.com/fairway-mesh/fairway/registry"
)

// A Backend is a registry under test. It may hold other objects, and the suite's stay in it.
type Backend struct {
	// NewSource returns another source that reads the registry. Two may run at once.
	NewSource func(t *testing.T) registry.Source
	// Put creates or replaces a service. The source must give it a hostname that starts with its
	// name and a dot.
	Put func(t *testing.T, service Service)
	// Delete removes a service and its instances.
	Delete func(t *testing.T, name string)
	// Interrupt cuts every source off from the registry until restore is called, once.
	// Put and Delete keep working.
	Interrupt func(t *testing.T) (restore func())
}

// A Service is what every registry can express.
type Service struct {
	Name      string // a DNS label
	Port      uint16
	Instances []Instance // at least one, sorted by address
}

// An Instance listens on its service's port. Nothing connects to it.
type Instance struct {
	Address string // IPv4, and not loopback
	Healthy bool
}

// Run runs the suite's cases, one after another.
func Run(t *testing.T, backend Backend) {
	t.Run("the first listing is complete", backend.firstListing)
	t.Run("changes are followed", backend.changes)
	t.Run("an outage loses nothing", backend.outage)
	t.Run("an outage at the start is not an empty registry", backend.outageAtStart)
	t.Run("any history ends like a cold start", backend.history)
}

// service returns a service with healthy instances at the given addresses, each from 10 to 99.
func service(name string, hosts ...int) Service {
	s := Service{Name: name, Port: 8080}
	for _, host := range hosts {
		s.Instances = append(s.Instances, Instance{Address: fmt.Sprintf("192.0.2.%d", host), Healthy: true})
	}
	return s
}

func (b Backend) start(t *testing.T) *Recorder {
	t.Helper()
	r := Start(t, b.NewSource(t))
	r.AwaitSynced(t)
	return r
}

func (b Backend) firstListing(t *testing.T) {
	var all []Service
	for i := range 5 {
		all = append(all, service(fmt.Sprintf("listed-%d", i), 10+i, 20+i))
		b.Put(t, all[i])
	}
	first := b.start(t).FirstListing()
	for _, want := range all {
		if err := first.serves(want); err != nil {
			t.Errorf("when Synced was called: %v", err)
		}
	}
}

func (b Backend) changes(t *testing.T) {
	bystander := service("bystander", 10)
	b.Put(t, bystander)
	r := b.start(t)
	r.Always(func(s State) error { return s.serves(bystander) })

	failing, moved := service("changing", 11, 12), service("changing", 13)
	failing.Instances[0].Healthy = false
	moved.Port = 9090
	for _, step := range []struct {
		what string
		want Service
	}{
		{"a new service", service("changing", 11)},
		{"a new instance", service("changing", 11, 12)},
		{"an instance to fail", failing},
		{"the instance to recover", service("changing", 11, 12)},
		{"every instance to be replaced", service("changing", 13)},
		{"another port", moved},
	} {
		b.Put(t, step.want)
		r.Await(t, step.what, func(s State) error { return s.serves(step.want) })
	}
	b.Delete(t, "changing")
	r.Await(t, "the deletion", func(s State) error { return s.lacks("changing") })
	again := service("changing", 14)
	b.Put(t, again)
	r.Await(t, "the name to be used again", func(s State) error { return s.serves(again) })
}

func (b Backend) outage(t *testing.T) {
	kept, edited, added := service("kept", 10), service("edited", 12), service("added", 13)
	for _, s := range []Service{kept, service("edited", 11), service("deleted", 14)} {
		b.Put(t, s)
	}
	r := b.start(t)
	r.Always(func(s State) error { return s.serves(kept) })
	b.interrupted(t, func() {
		r.Await(t, "SetHealth with an error", degraded)
		b.Put(t, edited)
		b.Put(t, added)
		b.Delete(t, "deleted")
	})
	r.Await(t, "the source to catch up", func(s State) error {
		return errors.Join(s.Health, s.serves(edited), s.serves(added), s.lacks("deleted"))
	})
}

func (b Backend) outageAtStart(t *testing.T) {
	want := service("awaited", 10)
	b.Put(t, want)
	var r *Recorder
	b.interrupted(t, func() {
		r = launch(t, b.NewSource(t), true)
		r.Await(t, "an error from SetHealth or Run", degraded)
		if r.State().Synced {
			t.Error("Synced was called while the registry could not be read")
		}
	})
	if r.ended() {
		return // for this source, a missing registry is a mistake in its configuration
	}
	r.AwaitSynced(t)
	if err := r.FirstListing().serves(want); err != nil {
		t.Errorf("when Synced was called: %v", err)
	}
	r.Await(t, "SetHealth(nil)", func(s State) error { return s.Health })
}

// history makes changes faster than a source need follow them.
func (b Backend) history(t *testing.T) {
	r := b.start(t)
	last := map[string]Service{}
	for i := range 24 {
		s := service(fmt.Sprintf("churning-%d", i%3), 10+i%4, 20+i%5)
		s.Instances[0].Healthy = i%2 == 0
		b.Put(t, s)
		if last[s.Name] = s; i%7 == 0 {
			b.Delete(t, s.Name)
			delete(last, s.Name)
		}
	}
	for _, want := range last {
		r.Await(t, "the last change", func(s State) error { return s.serves(want) })
	}
	cold := b.start(t)
	r.Await(t, "the records of a cold start", func(s State) error { return s.equals(cold.State()) })
}

func (b Backend) interrupted(t *testing.T, meanwhile func()) {
	restore := b.Interrupt(t)
	defer restore()
	meanwhile()
}

func degraded(s State) error {
	if s.Health == nil {
		return errors.New("the source reports no trouble")
	}
	return nil
}
