package mesh_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/xds"
)

const (
	webHost    = "web.a.svc.cluster.local"
	webCluster = "outbound|80||" + webHost
)

// object returns the manifest of "namespace/name". Its body follows its metadata.
func object(kind, id, body string) string {
	namespace, name, _ := strings.Cut(id, "/")
	version := "networking.istio.io/v1"
	switch kind {
	case "Service":
		version = "v1"
	case "PeerAuthentication", "RequestAuthentication", "AuthorizationPolicy":
		version = "security.istio.io/v1"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %s}, spec: {%s}}", version, kind, name, namespace, body)
}

var web = object("Service", "a/web", "clusterIP: 10.96.0.1, selector: {app: web}, ports: [{name: http, port: 80, targetPort: 8080}]")

// webSlice lists addresses for each port of the Service a/web that the tests use.
func webSlice(name string, addresses ...string) string {
	family := "IPv4"
	if strings.Contains(addresses[0], ":") {
		family = "IPv6"
	}
	return fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: %s,
  metadata: {name: %s, namespace: a, labels: {kubernetes.io/service-name: web}},
  ports: [{name: http, port: 8080}, {name: tcp, port: 5432}], endpoints: [{addresses: ["%s"]}]}`,
		family, name, strings.Join(addresses, `"]}, {addresses: ["`))
}

// webPod returns an ambient pod of the Service a/web.
func webPod(name, address string, ready bool) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod,
  metadata: {name: %s, namespace: a, labels: {app: web}, annotations: {ambient.istio.io/redirection: enabled}},
  spec: {serviceAccountName: web, nodeName: node-1, containers: [{name: app}]},
  status: {phase: Running, podIP: %s, conditions: [{type: Ready, status: %q}]}}`, name, address, map[bool]string{true: "True", false: "False"}[ready])
}

// apply delivers manifests as the local cluster would.
func apply(t testing.TB, m *mesh.Mesh, manifests ...string) {
	t.Helper()
	records := meshtest.Records(t, "---\n"+strings.Join(manifests, "\n---\n"))
	for i, record := range records {
		if record.Value == nil {
			t.Fatalf("%s: %v", record.Ref, record.Problems)
		}
		records[i] = inSource(record, meshtest.Cluster)
	}
	m.Apply(feed.Batch{Records: records})
}

func meshOf(t testing.TB, manifests ...string) *mesh.Mesh {
	t.Helper()
	m := meshtest.New(meshtest.Config(t, ""))
	apply(t, m, manifests...)
	return m
}

// changed lists, sorted, the resources that two snapshots do not have alike, as "Type name".
func changed(before, after xds.Snapshot) (names []string) {
	for _, pair := range [][2]xds.Snapshot{{before, after}, {after, before}} {
		for typeURL, set := range pair[0].All() {
			for name, r := range set.All() {
				if other, _ := pair[1].Get(typeURL).Get(name); !r.Equal(other) {
					names = append(names, typeURL[strings.LastIndexByte(typeURL, '.')+1:]+" "+name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func held(f follower, m *mesh.Mesh) xdstest.Config { return xdstest.ConfigOf(f.snapshot(m)) }
