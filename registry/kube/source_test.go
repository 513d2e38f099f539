package kube_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/fairway-mesh/fairway/internal/kubeclient"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/testkind"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/kube"
	"github.com/fairway-mesh/fairway/registry/serviceentry"
	"github.com/fairway-mesh/fairway/registry/sourcetest"
)

func TestMain(m *testing.M) { harness.Main(m) }

var sharedAPI = harness.Shared(func(t testing.TB) *harness.APIServer {
	return harness.StartAPIServer(t, harness.APIServerOptions{WithoutIstioCRDs: true})
})

func newSource(t testing.TB, kubeconfig string, adjust ...func(*rest.Config)) registry.Source {
	t.Helper()
	config, err := kubeclient.Config(kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range adjust {
		change(config)
	}
	source, err := kube.New(kube.Options{Config: config, ClusterID: "test", Kinds: serviceentry.Kinds()})
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func ref(kind, namespace, name string) registry.Ref {
	return registry.Ref{Source: "test", Kind: kind, Namespace: namespace, Name: name}
}

func has(ref registry.Ref) func(sourcetest.State) error {
	return satisfies(ref, func(r registry.Record) bool { return r.Value != nil })
}

func lacks(ref registry.Ref) func(sourcetest.State) error {
	return satisfies(ref, registry.Record.Gone)
}

func satisfies(ref registry.Ref, check func(registry.Record) bool) func(sourcetest.State) error {
	return func(s sourcetest.State) error {
		if record := s.Records[ref]; !check(record) {
			return fmt.Errorf("%s is %+v %v", ref, record.Value, record.Problems)
		}
		return nil
	}
}

func degradedBy(reason string) func(sourcetest.State) error {
	return func(s sourcetest.State) error {
		if s.Health == nil || !strings.Contains(s.Health.Error(), reason) {
			return fmt.Errorf("its health does not mention %q", reason)
		}
		return nil
	}
}

func manifests(s sourcetest.Service) string {
	text := fmt.Sprintf(`
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {ports: [{name: http, port: %[2]d}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: %[1]s, labels: {kubernetes.io/service-name: %[1]s}}
addressType: IPv4
ports: [{name: http, port: %[2]d}]
endpoints:
`, s.Name, s.Port)
	for _, instance := range s.Instances {
		text += fmt.Sprintf("- {addresses: [%s], conditions: {ready: %t}}\n", instance.Address, instance.Healthy)
	}
	return text
}

// awaitCached waits for a write to reach the API server's cache, where a first listing comes from.
func awaitCached(t testing.TB, api *harness.APIServer, path string) {
	t.Helper()
	harness.Eventually(t, "the cache to hold "+path, func() error {
		client := api.Client.Discovery().RESTClient()
		stored, err := client.Get().AbsPath(path).DoRaw(t.Context())
		cached, cacheErr := client.Get().AbsPath(path).Param("resourceVersion", "0").DoRaw(t.Context())
		if err = errors.Join(err, cacheErr); err == nil && string(stored) != string(cached) {
			err = errors.New("it is behind")
		}
		return err
	})
}

func TestConformance(t *testing.T) {
	api := sharedAPI(t)
	namespace := api.Namespace(t)
	relay, kubeconfig := api.Relay(t)
	sourcetest.Run(t, sourcetest.Backend{
		NewSource: func(t *testing.T) registry.Source { return newSource(t, kubeconfig) },
		Put: func(t *testing.T, s sourcetest.Service) {
			api.Apply(t, namespace, manifests(s))
			awaitCached(t, api, "/api/v1/namespaces/"+namespace+"/services/"+s.Name)
			awaitCached(t, api, "/apis/discovery.k8s.io/v1/namespaces/"+namespace+"/endpointslices/"+s.Name)
		},
		Delete: func(t *testing.T, name string) { api.Delete(t, namespace, manifests(sourcetest.Service{Name: name})) },
		Interrupt: func(*testing.T) func() {
			relay.Cut()
			return relay.Restore
		},
	})
}

func TestPodsNodesAndNamespacesAreFollowed(t *testing.T) {
	api := sharedAPI(t)
	namespace := api.Namespace(t)
	source := sourcetest.Start(t, newSource(t, api.Kubeconfig))
	source.Await(t, "the namespace", has(ref(registry.KindNamespace, "", namespace)))

	node := ref(registry.KindNode, "", namespace)
	api.Apply(t, "", "{apiVersion: v1, kind: Node, metadata: {name: "+node.Name+"}}")
	source.Await(t, "the node", has(node))
	api.Apply(t, "", "{apiVersion: v1, kind: Node, metadata: {name: "+node.Name+", labels: {topology.kubernetes.io/zone: a}}}")
	source.Await(t, "its late zone label", satisfies(node, func(r registry.Record) bool {
		return r.Value.Equal(&registry.Node{Locality: registry.Locality{Zone: "a"}})
	}))

	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {note: %s}}, spec: {containers: [{name: a, image: a}]}, status: {phase: %s}}"
	job, marker := ref(registry.KindPod, namespace, "job"), ref(registry.KindPod, namespace, "marker")
	api.Apply(t, namespace, fmt.Sprintf(pod, "job", "old", "Running"))
	before := source.Await(t, "the pod", has(job)).Records[job].Value
	api.Apply(t, namespace, fmt.Sprintf(pod, "job", "new", "Running"))
	api.Apply(t, namespace, fmt.Sprintf(pod, "marker", "old", "Running"))
	if source.Await(t, "a later pod", has(marker)).Records[job].Value != before {
		t.Error("a change to a field that is not in use was delivered")
	}
	api.Apply(t, namespace, fmt.Sprintf(pod, "job", "new", "Succeeded"))
	source.Await(t, "the finished pod to go", lacks(job))
}

// entryCRD accepts any spec, and serves only an old version.
const entryCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: serviceentries.networking.istio.io}
spec:
  group: networking.istio.io
  names: {kind: ServiceEntry, plural: serviceentries}
  scope: Namespaced
  versions:
  - {name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

func TestCRDsComeAndGo(t *testing.T) {
	api := sharedAPI(t)
	namespace := api.Namespace(t)
	source := sourcetest.Start(t, newSource(t, api.Kubeconfig))
	if state := source.AwaitSynced(t); state.Health != nil {
		t.Errorf("without CRDs the source is degraded: %v", state.Health)
	}
	good, bad := ref(registry.KindServiceEntry, namespace, "good"), ref(registry.KindServiceEntry, namespace, "bad")
	for range 2 {
		api.Apply(t, "", entryCRD)
		harness.Eventually(t, "the CRD to be served", func() error {
			return api.TryApply(t.Context(), namespace, `
{apiVersion: networking.istio.io/v1beta1, kind: ServiceEntry, metadata: {name: bad}, spec: {hosts: 7}}
---
{apiVersion: networking.istio.io/v1beta1, kind: ServiceEntry, metadata: {name: good}, spec: {hosts: [a.test]}}`)
		})
		source.Await(t, "the entry", has(good))
		source.Await(t, "its malformed neighbour's report", satisfies(bad, func(r registry.Record) bool {
			return r.Value == nil && len(r.Problems) > 0 && r.Problems[0].Field == "spec.hosts"
		}))

		awaitCached(t, api, "/apis/networking.istio.io/v1beta1/namespaces/"+namespace+"/serviceentries/good")
		cold := sourcetest.Start(t, newSource(t, api.Kubeconfig))
		cold.AwaitSynced(t)
		if err := has(good)(cold.FirstListing()); err != nil {
			t.Errorf("in a cold start's first listing: %v", err)
		}

		api.Delete(t, "", entryCRD)
		source.Await(t, "the entries to go", func(s sourcetest.State) error { return errors.Join(s.Health, lacks(good)(s), lacks(bad)(s)) })
		harness.Eventually(t, "the CRD to go", func() error {
			const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/serviceentries.networking.istio.io"
			if api.Client.Discovery().RESTClient().Get().AbsPath(path).Param("resourceVersion", "0").Do(t.Context()).Error() == nil {
				return errors.New("it is still there")
			}
			return nil
		})
	}
}

func TestAForbiddenKindIsNotAnEmptyOne(t *testing.T) {
	api := sharedAPI(t)
	namespace := api.Namespace(t)
	grant := func(resources string) {
		api.Apply(t, "", fmt.Sprintf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s}, rules: [{apiGroups: ["*"], verbs: [list, watch], resources: [%[2]s]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
 roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: ServiceAccount, namespace: %[1]s, name: reader}]}`, namespace, resources))
	}
	const allButSlices = "services, pods, nodes, namespaces, customresourcedefinitions"
	grant(allButSlices)
	source := sourcetest.Start(t, newSource(t, api.WriteKubeconfig(t, api.Address, api.Token(t, namespace, "reader"))))
	if source.Await(t, "the refusal", degradedBy(`cannot list resource "endpointslices"`)).Synced {
		t.Error("the source synced without EndpointSlices")
	}
	grant(allButSlices + ", endpointslices")
	source.AwaitSynced(t)
	source.Await(t, "its recovery", func(s sourcetest.State) error { return s.Health })
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestStartUpTakesOneProtobufListPerKind(t *testing.T) {
	api := sharedAPI(t)
	var mu sync.Mutex
	lists := map[string][]string{}
	observe := func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err == nil && response.StatusCode == http.StatusOK && !request.URL.Query().Has("watch") {
				mu.Lock()
				defer mu.Unlock()
				lists[request.URL.Path] = append(lists[request.URL.Path], response.Header.Get("Content-Type"))
			}
			return response, err
		})
	}
	sourcetest.Start(t, newSource(t, api.Kubeconfig, func(c *rest.Config) { c.Wrap(observe) })).AwaitSynced(t)
	mu.Lock()
	defer mu.Unlock()
	if len(lists) != 6 {
		t.Errorf("the requests were %v", lists)
	}
	for path, types := range lists {
		if len(types) != 1 || !strings.HasPrefix(types[0], "application/vnd.kubernetes.protobuf") {
			t.Errorf("%s was read as %q", path, types)
		}
	}
}

func TestAClusterScopedKindOfGoTypesIsFollowed(t *testing.T) {
	api := sharedAPI(t)
	config, err := kubeclient.Config(api.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	source, err := kube.New(kube.Options{Config: config, ClusterID: "test", Kinds: append(serviceentry.Kinds(), testkind.Kind())})
	if err != nil {
		t.Fatal(err)
	}
	api.Apply(t, "", testkind.CRD)
	harness.Eventually(t, "the CRD to be served", func() error {
		return api.TryApply(t.Context(), "",
			`{apiVersion: test.fairway.example/v1, kind: ServiceEntry, metadata: {name: a, labels: {k: v}}, spec: {class: c, listeners: 7}}`)
	})
	sourcetest.Start(t, source).Await(t, "the object", satisfies(ref(testkind.RefKind, "", "a"), func(r registry.Record) bool {
		v, ok := r.Value.(*testkind.Value)
		return ok && v.Spec.Class == "c" && v.Meta.Generation == 1 && v.Meta.UID != "" && v.Meta.Labels["k"] == "v" &&
			len(r.Problems) == 1 && r.Problems[0].Field == "spec.listeners"
	}))
}
