package mesh_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
	"github.com/fairway-mesh/fairway/xds"
)

func rejectingCluster(namespace, name string) xds.StreamStatus {
	node := meshtest.Sidecar(namespace)
	node.Name = name
	nacks := []xds.Nack{{Message: "bad", Names: []string{"outbound|80||a.example"}}}
	return xds.StreamStatus{Node: node.Proto(), Types: []xds.TypeStatus{{TypeURL: xds.ClusterType, Rejection: &xds.Rejection{Nacks: nacks}}}}
}

func TestStatusTracesAFaultOnceForLikeProxies(t *testing.T) {
	m := meshtest.New(meshtest.Config(t, ""), meshtest.Records(t, "---\n"+strings.Join([]string{
		viewtest.Object("ServiceEntry", "shop/entry", "hosts: [a.example], ports: [{name: http, number: 80, protocol: HTTP}]"),
		viewtest.Object("DestinationRule", "web/rule", "host: a.example"),
	}, "\n---\n"))...)
	// tracing returns how many more reads it takes if the proxies reject something.
	tracing := func(proxies int) int {
		var rejecting, content []xds.StreamStatus
		for i := range proxies {
			stream := rejectingCluster([]string{"shop", "web"}[i%2], fmt.Sprint("p", i))
			rejecting, content = append(rejecting, stream), append(content, xds.StreamStatus{Node: stream.Node})
		}
		start := m.Work().Reads
		_, _ = serving(m, content...).Status(t.Context())
		plain := m.Work().Reads - start
		replicas, _ := serving(m, rejecting...).Status(t.Context())
		for _, p := range replicas[0].Proxies {
			if got := fmt.Sprint(p.Rejections[0].Objects); !strings.Contains(got, "shop/entry") || strings.Contains(got, "web/rule") != strings.HasSuffix(p.Name, ".web") {
				t.Fatalf("the fault of %s is traced to %s", p.Name, got)
			}
		}
		return m.Work().Reads - start - 2*plain
	}
	tracing(2) // derives what the others share
	if few, many := tracing(2), tracing(1000); many > few {
		t.Errorf("tracing takes %d reads for 2 proxies, and %d for 1,000", few, many)
	}
}

func TestStatusReleasesTheLockBetweenProxies(t *testing.T) {
	m := meshtest.New(meshtest.Config(t, ""))
	holds := func(proxies int) int {
		before := m.Work().Derivations // each Read is one
		_, _ = serving(m, slices.Repeat([]xds.StreamStatus{{Node: meshtest.Sidecar("shop").Proto()}}, proxies)...).Status(t.Context())
		return m.Work().Derivations - before
	}
	holds(1)
	if few, many := holds(1), holds(1000); many <= few {
		t.Errorf("it takes the lock %d times for one proxy, and %d for 1,000", few, many)
	}
}
