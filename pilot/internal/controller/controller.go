// Package controller runs the work that only the leading replica does.
//
// Everything here has one of two lifetimes:
//
//	process   ───────────────────────────────────────────────────────▶
//	informers            ├───────────────────────────────────────────▶
//	terms                ├──────────┤      ├─────┤          ├────────▶
//	                 first win     loss   win   loss       win
//
// An [Informer] starts when the first term asks for it, so a replica that has never led watches
// nothing. It then stays, because a stopped informer cannot start again, and because a later term
// can then begin from a warm cache. Subscriptions, the [Queue], its workers and the [Damper] belong
// to one term, and are gone before the next can begin.
//
// Controllers act on the present state, never on an event, and write only over the version that they
// read. So a stale cache or two overlapping leaders cost a retry, not a wrong write.
package controller

import (
	"context"
	"sync"
)

// A Controller keeps some objects of the cluster as they should be.
type Controller interface {
	// Run hosts the controller's informers until ctx ends. They are idle until the first Lead.
	Run(ctx context.Context)
	// Lead works until the term ends, and leaves nothing behind. Calls never overlap.
	Lead(term context.Context, scope Scope)
}

// An Elector calls lead for each term that this replica wins on a Lease, until ctx ends.
type Elector interface {
	Run(ctx context.Context, lease string, lead func(term context.Context)) error
}

// A Manager runs controllers under an election.
type Manager struct {
	Elector     Elector
	Controllers []Controller
	// Scope returns what is to be led now, and Changed receives when that may be something else.
	Scope   func() Scope
	Changed <-chan struct{}
}

// Run campaigns until ctx ends, and returns once every term and informer has stopped.
func (m Manager) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var informers sync.WaitGroup
	defer informers.Wait()
	defer cancel()
	for _, c := range m.Controllers {
		informers.Go(func() { c.Run(ctx) })
	}
	for ctx.Err() == nil {
		if err := m.campaign(ctx, m.Scope()); err != nil {
			return err
		}
	}
	return nil
}

// campaign stands for one scope's Lease, for as long as that is the scope.
func (m Manager) campaign(ctx context.Context, scope Scope) error {
	ctx, withdraw := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer withdraw()
	watcher.Go(func() {
		defer withdraw()
		for ctx.Err() == nil && m.Scope().Lease() == scope.Lease() {
			select {
			case <-ctx.Done():
			case <-m.Changed:
			}
		}
	})
	return m.Elector.Run(ctx, scope.Lease(), func(term context.Context) {
		var leading sync.WaitGroup
		for _, c := range m.Controllers {
			leading.Go(func() { c.Lead(term, scope) })
		}
		leading.Wait()
	})
}
