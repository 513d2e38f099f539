package mesh_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// awaitStatus waits until each proxy, in the order of their names, has a state and the causes that follow it.
func (l *liveMesh) awaitStatus(t *testing.T, want ...string) {
	t.Helper()
	harness.Eventually(t, "the status", func() error {
		var got []string
		proxies := l.proxies(t)
		for _, p := range proxies {
			var causes []string
			for _, r := range p.Rejections {
				for _, ref := range r.Objects {
					causes = append(causes, ref.Kind+" "+ref.Name)
				}
				for _, ref := range r.Deleted {
					causes = append(causes, "deleted "+ref.Kind+" "+ref.Name)
				}
			}
			slices.Sort(causes)
			got = append(got, strings.Join(append([]string{string(p.State)}, slices.Compact(causes)...), ", "))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("got %q, want %q: %+v", got, want, proxies)
		}
		return nil
	})
}

// refusing connects a client that rejects whatever resource has some text in it.
func (l *liveMesh) refusing(t *testing.T, name, text string) *xdstest.Client {
	t.Helper()
	return xdstest.Connect(t, xdstest.Options{Address: l.listen(t, nil), Node: podNode("c", name, nil).Proto(),
		Inspect: func(r xdstest.Response, _ xdstest.Config) error {
			if slices.ContainsFunc(r.Resources, func(r xdstest.Resource) bool { return strings.Contains(r.Body(), text) }) {
				return errors.New("refused")
			}
			return nil
		}})
}

func routedBy(id, name string) string {
	return object("VirtualService", id, "hosts: ["+webHost+"], http: [{name: "+name+", route: [{destination: {host: "+webHost+"}}]}]")
}

func TestARejectionIsTracedToTheMeshConfig(t *testing.T) {
	l := newLiveMesh(t, meshtest.Config(t, ""))
	l.apply(t, web)
	l.startEnvoy(t, podNode("c", "early", nil))
	l.awaitStatus(t, "synced")

	l.Mesh.Reconfigure(meshtest.Config(t, "accessLogFile: /nonexistent/access.log"))
	l.apply(t, object("Service", "a/innocent", "clusterIP: 10.96.0.2, ports: [{name: tcp, port: 5432}]"))
	l.startEnvoy(t, podNode("c", "late", nil))
	l.awaitStatus(t, "rejecting, MeshConfig mesh", "rejecting, MeshConfig mesh")

	l.Mesh.Reconfigure(meshtest.Config(t, ""))
	l.awaitStatus(t, "synced", "synced")
}

func TestARejectionIsTracedToADeletion(t *testing.T) {
	l := newLiveMesh(t, meshtest.Config(t, ""))
	records := l.apply(t, routedBy("a/first", "fine"))
	l.apply(t, web, routedBy("a/second", "faulty"))
	l.refusing(t, "early", "faulty")
	l.awaitStatus(t, "synced")

	l.put(registry.Record{Ref: records[0].Ref})
	l.awaitStatus(t, "rejecting, deleted VirtualService first")

	l.apply(t, object("Service", "a/innocent", "clusterIP: 10.96.0.2, ports: [{name: http, port: 80}]"))
	l.refusing(t, "late", "faulty")
	l.awaitStatus(t, "rejecting, deleted VirtualService first", "rejecting, deleted VirtualService first")
}

func TestARejectionIsTracedToTheObjectThatBroughtIt(t *testing.T) {
	l := newLiveMesh(t, meshtest.Config(t, ""))
	l.apply(t, web)
	l.refusing(t, "picky", "faulty")
	l.awaitStatus(t, "synced")
	l.apply(t, object("DestinationRule", "a/culprit", "host: web, subsets: [{name: faulty}]"),
		object("Service", "a/innocent", "clusterIP: 10.96.0.2, ports: [{name: tcp, port: 5432}]"))
	l.awaitStatus(t, "rejecting, DestinationRule culprit")
}

func TestASidecarThatHasNotAskedForListenersIsNotSynced(t *testing.T) {
	l := newLiveMesh(t, meshtest.Config(t, ""))
	l.apply(t, web)
	options := xdstest.Options{Address: l.listen(t, nil), Node: podNode("c", "stuck", nil).Proto(), Subscribe: map[string][]string{xds.ClusterType: nil}}
	xdstest.Connect(t, options).AwaitComplete(t)
	harness.Eventually(t, "its ACKs", func() error { return answered(l.servers[0]) })
	l.refusing(t, "picky", webCluster)
	l.refusing(t, "content", "faulty")
	l.awaitStatus(t, "synced", "rejecting, Service web", "pending")

	metrics := prometheus.NewRegistry()
	metrics.MustRegister(l.Collector())
	families, err := metrics.Gather()
	harness.Must(t, err)
	for _, metric := range families[0].GetMetric() {
		if metric.GetGauge().GetValue() != 1 || len(families[0].GetMetric()) != 3 {
			t.Errorf("got %v, want one proxy in each of the three states", families[0])
		}
	}
}

// The feed lets no such text through, so this hands it to the mesh directly.
func TestWhatCannotBeEncodedIsLeftOutAndTracedToItsObject(t *testing.T) {
	const notUTF8 = "caf\xe9"
	l := newLiveMesh(t, meshtest.Config(t, ""))
	l.apply(t, web)
	client := l.refusing(t, "client", "faulty")
	l.awaitStatus(t, "synced")

	// The name ends up in a TLS context, which is packed within the cluster.
	ref := registry.Ref{Source: "files", Kind: registry.KindService, Namespace: "b", Name: "latin"}
	l.put(registry.Record{Ref: ref, Value: &registry.Service{
		Class: registry.ClassFile, Hostnames: []string{"latin.b.svc.cluster.local"}, Addresses: []netip.Prefix{netip.MustParsePrefix("10.96.0.9/32")},
		Ports: []registry.Port{{Name: "http", Number: 80, Target: 80, Protocol: registry.ProtocolHTTP}}, ServiceAccounts: []string{notUTF8},
	}})
	l.awaitStatus(t, "rejecting, Service latin")
	if held := client.Held(); held.Has(xds.ClusterType, "outbound|80||latin.b.svc.cluster.local") || !held.Has(xds.ClusterType, webCluster) {
		t.Errorf("the client has the clusters %q", held.Names(xds.ClusterType))
	}
	l.put(registry.Record{Ref: ref})
	l.awaitStatus(t, "synced")

	// The routes of one host are a part of those of its port.
	rule := meshtest.Records(t, "---\n"+routedBy("a/latin", "name"))[0]
	rule.Value.(*virtualservice.Object).Spec.Http[0].Name = notUTF8
	l.put(rule)
	l.apply(t, object("Service", "a/other", "clusterIP: 10.96.0.2, ports: [{name: http, port: 80}]"))
	client.AwaitResource(t, xds.RouteType, "80", "other.a.svc.cluster.local", webHost)
	if client.Held().Has(xds.RouteType, "80", webCluster) {
		t.Error("the host whose routes cannot be encoded still has some")
	}
	l.awaitStatus(t, "rejecting, Service web, VirtualService latin")
	if replicas, _ := l.Status(t.Context()); replicas[0].Healthy() || replicas[0].Proxies[0].State != inspect.Rejecting {
		t.Errorf("the replica is called healthy: %+v", replicas[0])
	}
}
