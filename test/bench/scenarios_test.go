package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
	"github.com/fairway-mesh/fairway/xds"
)

var (
	scale    = flag.Float64("scale", 1, "multiplies the numbers of Services, proxies and workloads")
	metrics  = flag.Bool("metrics", true, "have sidecars ask Fairway for the config of the standard metrics, as its agent does")
	plotPath = flag.String("plot", "", "write an SVG plot to this `file`, relative to the project's root")
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

func scaled(n int) int { return max(int(float64(n)**scale), 1) }

// BenchmarkMesh runs each scenario once for each control plane. Use -benchtime=1x.
func BenchmarkMesh(b *testing.B) {
	var r report
	// The same proxies are in the same namespaces at both sizes, so that only the mesh differs.
	scoped := func(t *trial) {
		t.connect(t.mesh.Sidecars(scaled(2000), t.plaintext()))
		t.changeEndpoints(100)
		t.addServices(20)
		t.reconnect()
	}

	b.Run("small", func(b *testing.B) {
		s := newSite(b, &r, scaled(1000))
		s.run("open", func(t *trial) { openMesh(t, scaled(200), xds.Delta) })
		s.run("sotw", func(t *trial) { openMesh(t, scaled(50), xds.StateOfTheWorld) })
		s.run("hostile", func(t *trial) {
			t.connect(t.mesh.Sidecars(scaled(50), t.plaintext()))
			t.changeEndpoints(50)
			t.changeEndpointsAmongHostile(scaled(100), 50)
		})
		s.runScoped(baseScenario, scoped)
		s.runScoped("churn", func(t *trial) {
			t.connect(t.mesh.Sidecars(scaled(2000), t.plaintext()))
			t.churn(200)
			t.annotatePods(200)
		})
		s.runScoped("tls", func(t *trial) {
			t.connect(t.withTokens(scaled(500)))
			t.changeEndpoints(50)
			t.reconnect()
		})
		addRules := sync.OnceFunc(func() { s.mesh.AddRules(b) }) // they stay, so this scenario comes last
		s.runAfter("rules", func(*testing.B) { addRules() }, func(t *trial) {
			openMesh(t, scaled(50), xds.Delta)
			t.changeRoutes(5)
		})
	})

	b.Run("large", func(b *testing.B) {
		s := newSite(b, &r, growth*scaled(1000))
		s.runScoped(grownScenario, scoped)
		s.runAfter(ambientScenario, func(b *testing.B) { s.mesh.GrowPods(b, scaled(50_000)) }, func(t *trial) {
			t.connect(t.ztunnels(scaled(50)))
			t.changeWorkloads(20)
			t.reconnect()
		})
	})

	b.Run("mixed", func(b *testing.B) {
		for i, name := range []string{shapesScenario, grownShapesScenario} {
			b.Run(name, func(b *testing.B) {
				s := newSite(b, &r, []int{1, growth}[i]*scaled(200))
				s.mesh.Scope(b)
				s.mesh.AddShapes(b)
				s.runPlanes(b, name, mixedShapes)
			})
		}
	})

	b.Run("gateway", func(b *testing.B) { runGateways(b, &r, scaled(3000)) })

	fmt.Print("\n", r.table(), "\n", r.verdicts())
	if path := *plotPath; path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(harness.Root(b), path)
		}
		harness.Must(b, os.WriteFile(path, []byte(r.plot()), 0o644))
	}
}

// openMesh has every proxy see every Service.
func openMesh(t *trial, proxies int, variant xds.Variant) {
	options := t.plaintext()
	options.Variant = variant
	// In this variant istiod does not always follow a changed cluster with its endpoints.
	options.SkipWarming = variant == xds.StateOfTheWorld
	t.connect(t.mesh.Sidecars(proxies, options))
	t.addServices(5)
	t.changeEndpoints(50)
	t.reconnect()
}

// A site is a mesh that several scenarios use in turn.
type site struct {
	b      *testing.B
	report *report
	mesh   *fleet.Mesh
}

func newSite(b *testing.B, r *report, services int) site {
	return site{b, r, fleet.StartMesh(b, services)}
}

func (s site) run(name string, phases func(*trial)) { s.runAfter(name, func(*testing.B) {}, phases) }

func (s site) runScoped(name string, phases func(*trial)) {
	s.runAfter(name, func(b *testing.B) { s.mesh.Scope(b) }, func(t *trial) {
		t.scoped = true
		phases(t)
	})
}

func (s site) runAfter(name string, prepare func(*testing.B), phases func(*trial)) {
	s.b.Run(name, func(b *testing.B) {
		prepare(b)
		s.runPlanes(b, name, phases)
	})
}

func (s site) runPlanes(b *testing.B, name string, phases func(*trial)) {
	for _, plane := range planes() {
		b.Run(plane, func(b *testing.B) {
			t := &trial{B: b, mesh: s.mesh, record: func(figure string, value float64) { s.report.add(name, figure, plane, value) }}
			b.Cleanup(t.tidy)
			t.start(plane, name == ambientScenario)
			phases(t)
			t.record("peak_rss_mb", t.megabytes("VmHWM"))
		})
	}
}
