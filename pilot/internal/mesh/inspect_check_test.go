package mesh_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// serving returns the inspector of a control plane that has some streams.
func serving(m *mesh.Mesh, streams ...xds.StreamStatus) inspect.Local {
	return inspect.Local{
		Mesh: m, Streams: func() []xds.StreamStatus { return streams }, Describe: func() inspect.Replica { return inspect.Replica{} },
	}
}

func TestCheckReadsNoObjectUnderTheLiveLock(t *testing.T) {
	m := meshtest.New(meshtest.Config(t, ""), meshtest.Records(t, "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}")...)
	before := m.Work().Reads
	if _, err := serving(m).Check(t.Context()); err != nil {
		t.Fatal(err)
	}
	if reads := m.Work().Reads - before; reads > 0 {
		t.Errorf("it made %d reads of the live graph", reads)
	}
}

func TestCheckFindsTheSameInACopy(t *testing.T) {
	m := meshtest.New(meshtest.Config(t, ""))
	check := func(want string) {
		t.Helper()
		direct, _ := inspect.Local{Mesh: m}.Check(t.Context())
		copied, err := serving(m).Check(t.Context())
		got := fmt.Sprint(copied)
		if err != nil || got != fmt.Sprint(direct) || !strings.Contains(got, want) {
			t.Errorf("looking for %q in a copy: got %v (%v), and in the mesh %v", want, copied, err, direct)
		}
	}
	check("")
	entry := "hosts: [a.example], resolution: STATIC, endpoints: [{address: 192.0.2.1}], ports: [{name: http, number: 80, protocol: HTTP}]"
	for _, step := range []struct{ object, want string }{
		{viewtest.Object("ServiceEntry", "shop/a", entry), ""},
		{viewtest.Object("DestinationRule", "shop/a", "host: a.example, subsets: [{name: v1, labels: {version: v1}}]"), ""},
		{viewtest.Object("VirtualService", "shop/a", "hosts: [a.example], http: [{route: [{destination: {host: a.example, subset: v1}}]}]"), "has no endpoint"},
		{viewtest.Object("ServiceEntry", "shop/rival", strings.Replace(entry, "HTTP", "TCP", 1)), "rival"},
		{viewtest.Object("VirtualService", "shop/broken", "http: [{}]"), "broken"},
		{`{apiVersion: v1, kind: Service, metadata: {name: b, namespace: shop, labels: {istio.io/use-waypoint: gone}},
  spec: {clusterIP: 10.96.0.1, ports: [{name: http, port: 80}]}}`, "there is no waypoint shop/gone"},
	} {
		m.Apply(feed.Batch{Records: meshtest.Records(t, "---\n"+step.object)})
		check(step.want)
	}
	config := meshtest.Config(t, "")
	config.Problems = []registry.Problem{{Severity: registry.Warning, Reason: "a new problem"}}
	m.Reconfigure(config) // it has the same effect, so the copy stays
	check("a new problem")
}
