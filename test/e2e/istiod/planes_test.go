package istiod

import (
	"fmt"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/structpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

// Both control planes start anew for each mesh: only their readiness says that they have read all of it.

func startFairway(t *testing.T, c cluster, config string) *harness.Discovery {
	t.Helper()
	d := harness.StartDiscovery(t, "--kubeconfig="+c.Kubeconfig, "--namespace="+rootNamespace, "--meshConfig="+config)
	t.Cleanup(func() { _ = d.Stop(t) }) // so that it gives up the lead, and the next need not wait
	return d
}

// startIstiod returns istiod's xDS address.
func startIstiod(t *testing.T, c cluster, config string) string {
	t.Helper()
	return harness.StartIstiod(t, []string{"ENABLE_CA_SERVER=false"}, "--kubeconfig="+c.Kubeconfig, "--namespace="+rootNamespace, "--meshConfig="+config).XDS
}

// awaitAutomaticAddresses waits until Fairway has written the status of each ServiceEntry. istiod
// then keeps the addresses in it.
func (c cluster) awaitAutomaticAddresses(t *testing.T, fairway *harness.Discovery) {
	t.Helper()
	resource := c.Dynamic.Resource(schema.GroupVersionResource{Group: "networking.istio.io", Version: "v1", Resource: "serviceentries"})
	fairway.Await(t, "the status of the ServiceEntries", func() error {
		entries, err := resource.List(t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, entry := range entries.Items {
			if _, written, _ := unstructured.NestedSlice(entry.Object, "status", "conditions"); !written {
				return fmt.Errorf("%s has none", entry.GetName())
			}
		}
		return nil
	})
	harness.Must(t, fairway.Stop(t))
	fairway.Restart(t)
	fairway.AwaitReady(t)
}

// A client is a sidecar whose configuration is compared.
type client struct {
	pod
	interception string
	dnsCapture   bool
	settings     map[string]string // further node metadata
}

func (m mesh) clients() []client {
	clients := []client{
		{web, "REDIRECT", true, nil}, {cart, "REDIRECT", false, nil},
		{tool, "REDIRECT", false, map[string]string{"IDLE_TIMEOUT": "30m", "HTTP10": "1"}},
	}
	if strings.Contains(m.objects, "app: batch") { // without redirection it needs a Sidecar to name its ports
		clients = append(clients, client{batch, "NONE", false, nil})
	}
	return clients
}

func fetch(t *testing.T, address string, c client) *envoy {
	t.Helper()
	labels := map[string]any{}
	for key, value := range c.labels {
		labels[key] = value
	}
	metadata, err := structpb.NewStruct(map[string]any{
		"NAMESPACE": c.namespace, "SERVICE_ACCOUNT": c.labels["app"], "CLUSTER_ID": "Kubernetes", "NODE_NAME": c.node, "LABELS": labels,
		"INSTANCE_IPS": c.ip, "INTERCEPTION_MODE": c.interception, "DNS_CAPTURE": fmt.Sprint(c.dnsCapture),
	})
	harness.Must(t, err)
	for key, value := range c.settings {
		metadata.Fields[key] = structpb.NewStringValue(value)
	}
	node := &corev3.Node{Id: fmt.Sprintf("sidecar~%s~%s.%s~%[3]s.svc.cluster.local", c.ip, c.name, c.namespace), Metadata: metadata}
	return newEnvoy(t, xdstest.Fetch(t, xdstest.Options{Address: address, Node: node, Variant: xds.StateOfTheWorld}))
}
