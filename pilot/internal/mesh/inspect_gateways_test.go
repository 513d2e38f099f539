package mesh_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

func TestGatewaysAreListedWithoutLookingUpSidecars(t *testing.T) {
	var objects []string
	for i := range 10 {
		objects = append(objects, viewtest.Object("Gateway", fmt.Sprint("edge/g", i),
			fmt.Sprintf("selector: {istio: ingress}, servers: [{hosts: [h%d.example], port: {name: http, number: 80, protocol: HTTP}}]", i)))
	}
	objects = append(objects, `{apiVersion: v1, kind: Pod, metadata: {name: elsewhere, namespace: edge, labels: {istio: ingress}},
  spec: {containers: [{name: envoy}]}, status: {phase: Running, podIP: 10.1.0.1}}`)
	router := meshtest.Sidecar("edge") // it has no pod
	router.Kind, router.Labels = proxy.Router, registry.Labels{"istio": "ingress"}
	reads := func(sidecars int) (n int) {
		m := meshtest.New(meshtest.Config(t, ""), meshtest.Records(t, "---\n"+strings.Join(objects, "\n---\n"))...)
		streams := []xds.StreamStatus{{Node: router.Proto()}}
		for i := range sidecars {
			streams = append(streams, xds.StreamStatus{Node: meshtest.Sidecar(fmt.Sprint("n", i)).Proto()})
		}
		gateways, err := serving(m, streams...).Gateways(t.Context())
		if err != nil || len(gateways) != 10 || gateways[9].Pods != 2 {
			t.Fatalf("got %+v (%v), want 10 with 2 pods", gateways, err)
		}
		m.WithCopy(func(c *mesh.Mesh) { n = c.Work().Reads })
		return n
	}
	const sidecars = 500
	if without, with := reads(0), reads(sidecars); with >= without+sidecars {
		t.Errorf("it takes %d reads without sidecars, and %d with %d", without, with, sidecars)
	}
}
