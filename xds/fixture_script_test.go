package xds_test

import (
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

// A script is a client that sends only what the test tells it to. It works only in a bubble.
type script struct {
	t        testing.TB
	variant  xds.Variant
	stream   *xdstest.Stream
	spoken   bool
	names    map[string][]string         // the subscription, by type
	last     map[string]xdstest.Response // by type
	previous xdstest.Response            // the one that the latest response displaced from last

	mu       sync.Mutex
	received []xdstest.Response
	ended    error
}

func (f *fixture) open(variant xds.Variant) *script {
	f.t.Helper()
	stream, err := xdstest.Open(f.t.Context(), f.address, variant, f.dial...)
	must(f.t, err)
	f.t.Cleanup(stream.Close)
	s := &script{t: f.t, variant: variant, stream: stream, names: map[string][]string{}, last: map[string]xdstest.Response{}}
	go func() {
		for err := error(nil); err == nil; {
			var r xdstest.Response
			r, err = stream.Recv()
			s.mu.Lock()
			if s.ended = err; err == nil {
				s.received = append(s.received, r)
			}
			s.mu.Unlock()
		}
	}()
	return s
}

// send returns once the server has done all that it will about the request.
func (s *script) send(r xdstest.Request) {
	if !s.spoken && r.Node == nil {
		r.Node = node
	}
	s.spoken = true
	_ = s.stream.Send(r) // the next expectation shows why it failed
	synctest.Wait()
}

// subscribe makes names the whole subscription to a type.
func (s *script) subscribe(typeURL string, names ...string) {
	r := xdstest.Request{TypeURL: typeURL, Names: names, Nonce: s.last[typeURL].Nonce}
	if s.variant == xds.Delta {
		r = xdstest.Request{TypeURL: typeURL, Names: minus(names, s.names[typeURL]), Unsubscribe: minus(s.names[typeURL], names)}
	}
	s.names[typeURL] = names
	s.send(r)
}

func minus(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(some, name) })
}

func (s *script) ack(typeURLs ...string) {
	for _, typeURL := range typeURLs {
		s.nack(typeURL, "")
	}
}

func (s *script) nack(typeURL, message string) {
	r := xdstest.Request{TypeURL: typeURL, Nonce: s.last[typeURL].Nonce, Error: message}
	if s.variant == xds.StateOfTheWorld {
		r.Names = s.names[typeURL]
	}
	s.send(r)
}

var abbreviations = map[string]string{cds: "cds", eds: "eds", lds: "lds", rds: "rds", textType: "text"}

// describe returns a response as, for instance, "cds a b -c": clusters a and b, and the removal of c.
func describe(r xdstest.Response) string {
	words := slices.Sorted(slices.Values(r.Names()))
	for _, name := range slices.Sorted(slices.Values(r.Removed)) {
		words = append(words, "-"+name)
	}
	kind, known := abbreviations[r.TypeURL]
	if !known {
		kind = path.Base(r.TypeURL)
	}
	return strings.Join(slices.Insert(words, 0, kind), " ")
}

// expect checks all the responses since the last call, in order. With no arguments it expects none.
func (s *script) expect(want ...string) {
	s.t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	var got []string
	for _, r := range s.received {
		s.previous = s.last[r.TypeURL]
		got, s.last[r.TypeURL] = append(got, describe(r)), r
	}
	if s.received = nil; !slices.Equal(got, want) || s.ended != nil {
		s.t.Fatalf("received %q, want %q (stream error: %v)", got, want, s.ended)
	}
}

// either picks the description that fits the stream's variant.
func (s *script) either(delta, stateOfTheWorld string) string {
	if s.variant == xds.Delta {
		return delta
	}
	return stateOfTheWorld
}

func (s *script) expectEnd(code codes.Code, text string) {
	s.t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if status.Code(s.ended) != code || !strings.Contains(status.Convert(s.ended).Message(), text) {
		s.t.Fatalf("the stream's error is %v, want %v with %q", s.ended, code, text)
	}
}

// openSynced publishes routedTo("a"), and returns a client that has subscribed to it as Envoy
// does and has accepted it all.
func (f *fixture) openSynced(variant xds.Variant) *script {
	f.t.Helper()
	f.publish(routedTo("a"))
	s := f.open(variant)
	s.subscribe(cds)
	s.expect("cds a")
	s.subscribe(eds, "a")
	s.expect("eds a")
	s.ack(cds, eds)
	s.subscribe(lds)
	s.subscribe(rds, "r")
	s.expect("lds l", "rds r")
	s.ack(lds, rds)
	s.expect()
	return s
}
