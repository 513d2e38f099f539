package inspect

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// withHosts returns the inspector of a mesh with one ServiceEntry for each of n hosts, and their clusters.
func withHosts(t testing.TB, n int) (l Local, clusters []string) {
	t.Helper()
	var objects strings.Builder
	for i := range n {
		host := fmt.Sprintf("h%03d.example.com", i)
		clusters = append(clusters, "outbound|80||"+host)
		fmt.Fprintf(&objects, `---
{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: e%d, namespace: a},
 spec: {hosts: [%s], ports: [{name: http, number: 80, protocol: HTTP}]}}
`, i, host)
	}
	return Local{Mesh: meshtest.New(meshtest.Config(t, ""), meshtest.Records(t, objects.String())...)}, clusters
}

// BenchmarkExplain asks a control plane with 10,000 hosts, while it takes in changes. It reports the slowest of those.
func BenchmarkExplain(b *testing.B) {
	l, _ := withHosts(b, 10_000)
	l.Streams = func() []xds.StreamStatus { return nil }
	stop, slowest := make(chan struct{}), make(chan time.Duration)
	go func() {
		var longest time.Duration
		for i := 0; ; i++ {
			select {
			case <-stop:
				slowest <- longest
				return
			case <-time.After(10 * time.Millisecond):
			}
			start, node := time.Now(), &registry.Node{Locality: registry.Locality{Zone: fmt.Sprint(i)}}
			l.Mesh.Apply(feed.Batch{Records: []registry.Record{{Ref: registry.Ref{Kind: registry.KindNode, Name: "node"}, Value: node}}})
			longest = max(longest, time.Since(start))
		}
	}()
	ask := func() {
		if e, err := l.Explain(b.Context(), Question{Name: "http://h001.example.com"}); err != nil || e.Path.Verdict != served.Allowed {
			b.Fatal(e.Path, err)
		}
	}
	start := time.Now()
	ask()
	first := time.Since(start)
	for b.Loop() {
		ask()
	}
	close(stop)
	b.ReportMetric(float64(first.Milliseconds()), "first_ms")
	b.ReportMetric(float64((<-slowest).Microseconds())/1000, "slowest_change_ms")
}

func TestNothingIsDerivedForACallerWhoHasGone(t *testing.T) {
	l, _ := withHosts(t, 1)
	l.Streams = func() []xds.StreamStatus { return nil }
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := l.readAtLength(ctx, func(reader) error { return errors.New("the query ran") })
	if _, other := l.Gateways(ctx); !errors.Is(err, context.Canceled) || !errors.Is(other, context.Canceled) {
		t.Errorf("got %v and %v", err, other)
	}
}

func TestALongListOfHostsIsCutShortAndCounted(t *testing.T) {
	l, _ := withHosts(t, 105)
	for search, want := range map[string]struct{ listed, total int }{"": {100, 105}, "h10": {5, 5}} {
		list, err := l.Hosts(t.Context(), search)
		if err != nil || len(list.Hosts) != want.listed || list.Total != want.total {
			t.Errorf("%q: listed %d of %d (%v), want %+v", search, len(list.Hosts), list.Total, err, want)
		}
	}
}

func TestARejectionIsTracedToTenResourcesAtMost(t *testing.T) {
	l, clusters := withHosts(t, 12)
	l.Describe = func() Replica { return Replica{} }
	l.Streams = func() []xds.StreamStatus {
		rejected := xds.TypeStatus{TypeURL: xds.ClusterType, Rejection: &xds.Rejection{Nacks: []xds.Nack{{Names: clusters}}}}
		return []xds.StreamStatus{{Node: meshtest.Sidecar("a").Proto(), Types: []xds.TypeStatus{rejected}}}
	}
	replicas, err := l.Status(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	r := replicas[0].Proxies[0].Rejections[0]
	if len(r.Resources) != 10 || len(r.Objects) != 10 {
		t.Errorf("traced %d resources to %d objects, want 10 of each", len(r.Resources), len(r.Objects))
	}
}
