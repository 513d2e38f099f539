package inspect

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/xds"
)

// withHosts returns the inspector of a mesh with one ServiceEntry for each of n hosts, and their clusters.
func withHosts(t *testing.T, n int) (l Local, clusters []string) {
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
	r := l.trace(meshtest.Sidecar("a"), time.Time{}, &fault{faultKey: faultKey{typeURL: xds.ClusterType}, names: clusters})
	if len(r.Resources) != 10 || len(r.Objects) != 10 {
		t.Errorf("traced %d resources to %d objects, want 10 of each", len(r.Resources), len(r.Objects))
	}
}
