package xds

import (
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/xdsrelay"
)

// hooks implements [xdsrelay.Hooks], whose methods would be public on a Stream.
type hooks struct{ stream *Stream }

func (h hooks) Relay() error {
	s := h.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session.variant != Delta {
		return status.Error(codes.InvalidArgument, "a relay must use delta xDS")
	}
	s.session.relay = true
	return nil
}

func (h hooks) OnProgress(f func()) { h.stream.onProgress = f }

func (s *Stream) progress() {
	if s.onProgress != nil {
		s.onProgress()
	}
}

func (h hooks) VerdictOn(typeURL, name string) (v xdsrelay.Verdict) {
	s := h.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.session.watchOf(typeURL)
	if w == nil || !w.answered || !w.covers(name) || w.pendingNames.has(name) {
		return v
	}
	s.inbox.take(&s.session)
	latest, _ := s.session.latest.Get(typeURL).Get(name)
	if sent, found := w.sent.Get(name); !found || !sent.Equal(latest) {
		return v
	}
	if u := w.unaccepted[name]; u != nil {
		if u.state == stateFaulty {
			changed := xdsrelay.PeriodOf(u.nack.Changed.From, u.nack.Changed.To)
			v.Nack = &xdsrelay.Nack{Message: u.nack.Message, Names: []string{name}, At: u.nack.At, Changed: changed}
		}
		return v
	}
	v.Accepted = !slices.ContainsFunc(w.unanswered, func(r *response) bool {
		return slices.ContainsFunc(r.changed, func(sent *Resource) bool { return sent.name == name })
	})
	return v
}
