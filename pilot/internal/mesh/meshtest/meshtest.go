// Package meshtest builds a mesh from YAML, in the test's own process.
package meshtest

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
)

// The settings of a test's mesh, which are the control plane's defaults.
const (
	Cluster       = "Kubernetes"
	Domain        = "cluster.local"
	RootNamespace = "istio-system"
)

// Options returns those of a test's mesh.
func Options() mesh.Options {
	return mesh.Options{LocalCluster: Cluster, Domain: Domain, ZtunnelAccount: RootNamespace + "/ztunnel"}
}

// Config returns the mesh config that some YAML describes. An empty text gives the defaults.
func Config(t testing.TB, yaml string) *meshconfig.Config {
	t.Helper()
	config, err := meshconfig.Parse("mesh.yaml", []byte(yaml), meshconfig.Default(RootNamespace, Domain))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// Records reads manifests as --configDir does.
func Records(t testing.TB, yaml string) []registry.Record {
	t.Helper()
	path := filepath.Join(t.TempDir(), "objects.yaml")
	if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	records, err := files.Load(files.Options{Path: path, Domain: Domain, Kinds: mesh.Kinds(Domain)})
	if err != nil {
		t.Fatal(err)
	}
	return records
}

// New returns a ready mesh that holds the records.
func New(config *meshconfig.Config, records ...registry.Record) *mesh.Mesh {
	m := mesh.New(config, Options())
	m.Apply(feed.Batch{Records: records, Ready: true})
	return m
}

// Sidecar returns the node of an injected pod that the mesh does not know.
func Sidecar(namespace string) proxy.Node {
	return proxy.Node{
		Kind: proxy.Sidecar, Name: "client", Namespace: namespace, Domain: Domain,
		IPs: []netip.Addr{netip.MustParseAddr("10.244.9.9")}, Interception: proxy.Redirect,
	}
}
