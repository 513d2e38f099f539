// Package viewtest gives one generator, or the config store, some objects to work on, with no mesh or server around it.
package viewtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// Views are those of a test.
type Views struct {
	*view.Views
	t testing.TB
}

// New returns views, under the default mesh config, of some manifests.
func New(t testing.TB, manifests ...string) Views {
	t.Helper()
	g, config := new(incr.Graph), meshtest.Config(t, "")
	services := aggregate.New(g, aggregate.Options{
		LocalCluster: meshtest.Cluster, Domain: meshtest.Domain, ClusterLocal: config.ClusterLocal, DefaultExportTo: config.DefaultServiceExportTo,
	})
	v := Views{view.New(g, view.Inputs{
		Config: config, Registry: services, Store: configstore.New(g, config, services),
		Gateways: gatewaystate.NewInputs(g, false), LocalCluster: meshtest.Cluster, Tunnels: view.NewTunnels(g, ""),
	}), t}
	v.Store.Gateways = v.Gateways
	v.Apply(manifests...)
	return v
}

// Apply adds or replaces objects, as the local cluster would.
func (v Views) Apply(manifests ...string) {
	v.t.Helper()
	for _, record := range v.records(manifests) {
		v.put(record.Ref, record.Value)
	}
	v.Graph.Settle()
}

// Delete removes the objects of some manifests.
func (v Views) Delete(manifests ...string) {
	v.t.Helper()
	for _, record := range v.records(manifests) {
		v.put(record.Ref, nil)
	}
	v.Graph.Settle()
}

func (v Views) records(manifests []string) []registry.Record {
	v.t.Helper()
	records := meshtest.Records(v.t, "---\n"+strings.Join(manifests, "\n---\n"))
	for _, record := range records {
		if record.Value == nil {
			v.t.Fatalf("%s: %v", record.Ref, record.Problems)
		}
	}
	return records
}

func (v Views) put(ref registry.Ref, value registry.Value) {
	ref.Source = meshtest.Cluster
	if service, ok := value.(*registry.Service); ok && service.Class == registry.ClassFile {
		service.Class = registry.ClassKubernetes
	}
	v.Registry.Put(ref, value)
	v.Store.Put(ref, value)
	v.Gateways.Put(ref, value)
}

// Watch keeps what a generator's SnapshotFunc returned up to date, and returns a function that gives the latest config.
func (v Views) Watch(snapshotOf func(*incr.Ctx) xds.Snapshot) func() xdstest.Config {
	var latest xds.Snapshot
	v.Graph.Watch(func(c *incr.Ctx) { latest = snapshotOf(c) })
	return func() xdstest.Config {
		v.Graph.Settle()
		return xdstest.ConfigOf(latest)
	}
}

// Object returns the manifest of a Service or of one of Istio's objects, given as "namespace/name".
func Object(kind, id, spec string) string {
	namespace, name, _ := strings.Cut(id, "/")
	version := "networking.istio.io/v1"
	switch kind {
	case "Telemetry":
		version = "telemetry.istio.io/v1"
	case "ProxyConfig":
		version = "networking.istio.io/v1beta1"
	case "Service":
		version = "v1"
	case "PeerAuthentication", "RequestAuthentication", "AuthorizationPolicy":
		version = "security.istio.io/v1"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %s}, spec: {%s}}", version, kind, name, namespace, spec)
}
