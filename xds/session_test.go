package xds

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/protobuf/proto"
)

// These benchmarks leave out gRPC and the network, to show what one stream costs at each size of mesh.

func forEachSize(b *testing.B, run func(*testing.B, Set)) {
	for _, size := range []int{100, 1000, 10_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			b.ReportAllocs()
			run(b, assignments(b, size))
		})
	}
}

func assignment(t testing.TB, n int, priority uint32) *Resource {
	name := fmt.Sprintf("outbound|80||service-%d.namespace.svc.cluster.local", n)
	r, err := Encode(name, &endpointv3.ClusterLoadAssignment{ClusterName: name, Endpoints: []*endpointv3.LocalityLbEndpoints{{Priority: priority}}})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func assignments(t testing.TB, size int) Set {
	set := Set{}.Edit()
	for n := range size {
		set.Put(assignment(t, n, 0))
	}
	return set.Set()
}

// firstRequest subscribes to all of a set by name.
func firstRequest(t testing.TB, set Set, holdsIt bool) message {
	r := &discoveryv3.DeltaDiscoveryRequest{TypeUrl: EndpointType, InitialResourceVersions: map[string]string{}}
	for name, resource := range set.All() {
		if r.ResourceNamesSubscribe = append(r.ResourceNamesSubscribe, name); holdsIt {
			r.InitialResourceVersions[name] = resource.version
		}
	}
	raw, err := proto.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

// answer applies a request, and returns what is then sent.
func (s *session) answer(t testing.TB, raw message) []*response {
	r := &request{variant: Delta, raw: raw}
	if err := r.parse(); err != nil {
		t.Fatal(err)
	}
	if _, err := s.receive(r, time.Time{}); err != nil {
		t.Fatal(err)
	}
	return s.send()
}

func (s *session) send() []*response {
	responses, _ := s.plan(time.Time{})
	for _, r := range responses {
		r.encode()
	}
	return responses
}

func newSession(t testing.TB, set Set) *session {
	s := &session{variant: Delta, options: &Options{}, latest: Snapshot{}.With(EndpointType, set)}
	s.answer(t, appendString(nil, deltaTypeURL, ClusterType))
	return s
}

// pusher returns a function that changes one of the endpoints that a stream holds, and takes its ACK.
func pusher(t testing.TB, set Set) func() {
	s := newSession(t, set)
	s.answer(t, firstRequest(t, set, false))
	next := s.latest.With(EndpointType, set.With(assignment(t, 0, 1)))
	return func() {
		s.latest, next = next, s.latest
		s.answer(t, appendString(appendString(nil, deltaTypeURL, EndpointType), deltaNonce, s.send()[0].nonce))
	}
}

func TestPushAllocatesNoMoreInALargerMesh(t *testing.T) {
	small, large := testing.AllocsPerRun(10, pusher(t, assignments(t, 10))), testing.AllocsPerRun(10, pusher(t, assignments(t, 10_000)))
	if large > small {
		t.Errorf("%v allocations with 10 resources, and %v with 10,000", small, large)
	}
}

func BenchmarkPush(b *testing.B) {
	forEachSize(b, func(b *testing.B, set Set) {
		for push := pusher(b, set); b.Loop(); {
			push()
		}
	})
}

func BenchmarkConnect(b *testing.B) { benchmarkFirstRequest(b, false) }

func BenchmarkReconnect(b *testing.B) { benchmarkFirstRequest(b, true) }

func benchmarkFirstRequest(b *testing.B, holdsIt bool) {
	forEachSize(b, func(b *testing.B, set Set) {
		for raw := firstRequest(b, set, holdsIt); b.Loop(); {
			newSession(b, set).answer(b, raw)
		}
	})
}

func TestFingerprintFollowsContentAndNotHistory(t *testing.T) {
	direct, extra := assignments(t, 10), assignment(t, 10, 0)
	edited := direct.With(extra, assignment(t, 0, 1))
	restored := edited.Without(extra.name, "absent").With(assignment(t, 0, 0))
	if edited.fingerprint == direct.fingerprint || restored.fingerprint != direct.fingerprint {
		t.Errorf("fingerprints: %x, edited %x, restored %x", direct.fingerprint, edited.fingerprint, restored.fingerprint)
	}
}
