package mesh

import "github.com/fairway-mesh/fairway/internal/incr"

// Follow calls apply with the result of derive, now and whenever something that derive read has
// changed, until stop is called.
//
// Derive must be pure, since during a reload it also runs on the next state, on another goroutine.
// Apply runs under the mesh's lock: it must not block or call the mesh.
func Follow[T any](m *Mesh, derive func(*incr.Ctx, *State) T, apply func(T)) (stop func()) {
	f := newFollower(derive, apply)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.follow(f)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.unfollow(f)
	}
}

// A follower is an output of the mesh: a client's config, the findings, or a controller's input.
type follower struct{ start func(*State) *watch }

// A watch is a follower within one state.
type watch struct {
	*incr.Watch
	apply func() // hands on the latest result
}

func newFollower[T any](derive func(*incr.Ctx, *State) T, apply func(T)) *follower {
	return &follower{func(s *State) *watch {
		var latest T
		w := &watch{apply: func() { apply(latest) }}
		w.Watch = s.graph.Watch(func(c *incr.Ctx) {
			latest = derive(c, s)
			if s.live {
				apply(latest)
			}
		})
		return w
	}}
}

func (f *follower) addTo(s *State) { s.watches[f] = f.start(s) }

func (f *follower) removeFrom(s *State) {
	s.watches[f].Stop()
	delete(s.watches, f)
}

func (m *Mesh) follow(f *follower) {
	m.followers[f] = true
	m.edit(f.addTo)
}

func (m *Mesh) unfollow(f *follower) {
	if m.followers[f] {
		delete(m.followers, f)
		m.edit(f.removeFrom)
	}
}
