// Package istiod gives Fairway and a real istiod the same meshes, and compares what their sidecars
// would do. It runs only with ISTIOD set.
//
// Each side's configuration is reduced to facts: the settings of each cluster, its endpoints, and
// what becomes of probe connections. A fact that differs must be covered by a row of the table of
// intended differences, and `fairway check` must have reported that row for the mesh.
package istiod

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the first generated mesh")
	rounds = flag.Uint64("rounds", 6, "how many meshes to generate")
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestSidecarsBehaveAsWithIstiod(t *testing.T) {
	harness.Peer(t, "istiod")
	for _, m := range meshes(t) {
		t.Run(m.name, func(t *testing.T) {
			harness.OnFailure(t, func() string { return "the mesh:\n" + m.config + "\n" + m.objects })
			observe(t, m).judge(t)
		})
	}
}

// meshes returns those in testdata, and then the generated ones.
func meshes(t *testing.T) (all []mesh) {
	t.Helper()
	paths, err := filepath.Glob("testdata/meshes/*.yaml")
	harness.Must(t, err)
	for _, path := range paths {
		m := mesh{name: strings.TrimSuffix(filepath.Base(path), ".yaml"), objects: read(t, path)}
		if config, err := os.ReadFile(filepath.Join("testdata", "meshconfig", filepath.Base(path))); err == nil {
			m.config = string(config)
		}
		all = append(all, m)
	}
	for round := range *rounds {
		all = append(all, generate(*seed+round))
	}
	return all
}

// An observation is what both control planes make of one mesh.
type observation struct {
	clients         []client
	istiod, fairway []*envoy // by client
	reported        []report
}

func observe(t *testing.T, m mesh) observation {
	t.Helper()
	cluster := sharedCluster(t)
	cluster.apply(t, m)
	config := harness.WriteFile(t, "mesh.yaml", "rootNamespace: "+rootNamespace+"\n"+m.config)
	fairway := startFairway(t, cluster, config)
	cluster.awaitAutomaticAddresses(t, fairway)
	istiod := startIstiod(t, cluster, config)

	o := observation{clients: m.clients(), reported: check(t, fairway)}
	for _, c := range o.clients {
		o.istiod, o.fairway = append(o.istiod, fetch(t, istiod, c)), append(o.fairway, fetch(t, fairway.Address(t, "grpcAddr"), c))
	}
	return o
}

var subscripts = regexp.MustCompile(`\[\d[^]]*\]`)

// judge fails the test for each difference that is not intended. Those that repeat for another
// client, probe or route are shown once.
func (o observation) judge(t *testing.T) {
	t.Helper()
	covered, shown := map[string]int{}, map[[3]string]bool{}
	for i, c := range o.clients {
		for _, d := range compare(c, o.istiod[i], o.fairway[i]) {
			key := [3]string{subscripts.ReplaceAllString(d.field, ""), d.istiod, d.fairway}
			if id := explanation(d, o.reported); id != "" {
				covered[id]++
			} else if !shown[key] {
				shown[key] = true
				t.Error(d)
			}
		}
	}
	t.Log("facts that differ on purpose:", covered)
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(text)
}
