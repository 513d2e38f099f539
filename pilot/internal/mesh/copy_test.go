package mesh_test

import (
	"maps"
	"testing"
	"testing/synctest"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/registry"
)

func TestACopyKeepsUpAndHoldsUpNoChange(t *testing.T) {
	service := func(name string) []registry.Record {
		return meshtest.Records(t, "{apiVersion: v1, kind: Service, metadata: {name: "+name+"}, spec: {ports: [{name: http, port: 80}]}}")
	}
	m, node := meshtest.New(meshtest.Config(t, ""), service("a")...), meshtest.Sidecar("default")
	served := func(m *mesh.Mesh) map[string]string {
		versions := map[string]string{}
		for typeURL, set := range m.Snapshot(node, nil).All() {
			for name, r := range set.All() {
				versions[typeURL+name] = r.Version()
			}
		}
		return versions
	}
	for name, change := range map[string]func(){
		"a new object":    func() { m.Apply(feed.Batch{Records: service("b")}) },
		"a deletion":      func() { m.Apply(feed.Batch{Records: []registry.Record{{Ref: service("a")[0].Ref}}}) },
		"the mesh config": func() { m.Reconfigure(meshtest.Config(t, "outboundTrafficPolicy: {mode: REGISTRY_ONLY}")) },
	} {
		before := served(m)
		m.WithCopy(func(c *mesh.Mesh) {
			c.Read(func(*incr.Ctx, *mesh.State) { change() }) // this would never return if the two had one lock
			if !maps.Equal(served(c), before) {
				t.Errorf("%s changed a copy that was in use", name)
			}
		})
		m.WithCopy(func(c *mesh.Mesh) {
			if now := served(c); maps.Equal(now, before) || !maps.Equal(now, served(m)) {
				t.Errorf("after %s, the copy differs from the mesh", name)
			}
		})
	}
}

func TestACopyKeepsWhatOneUseDerivedThroughOthers(t *testing.T) {
	m := meshtest.New(meshtest.Config(t, ""), meshtest.Records(t, "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}")...)
	synctest.Test(t, func(t *testing.T) { // no time passes
		derive := func() (derivations int) {
			m.WithCopy(func(c *mesh.Mesh) {
				before := c.Work().Derivations
				c.Snapshot(meshtest.Sidecar("default"), nil)
				derivations = c.Work().Derivations - before
			})
			return derivations
		}
		derive()
		warm := derive()
		m.WithCopy(func(*mesh.Mesh) {})
		m.WithCopy(func(*mesh.Mesh) {})
		if again := derive(); again > warm {
			t.Errorf("got %d derivations, want %d", again, warm)
		}
	})
}
