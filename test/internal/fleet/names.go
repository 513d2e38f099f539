// Package fleet generates a mesh of any size in a real API server, and simulated proxies for it.
// The benchmark and the fault tests share it.
package fleet

import (
	"fmt"
	"strconv"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/capture"
)

// The shape of a generated mesh.
const (
	ServicesPerNamespace = 20
	PodsPerService       = 2
	Nodes                = 50
	RootNamespace        = "istio-system"
)

// A Service is the number of a generated Service. Each has the HTTP port 80.
type Service int

// Name returns the name of the Service, and of its slice, service account and rules.
func (s Service) Name() string { return "svc-" + strconv.Itoa(int(s)) }

// Namespace returns where the Service is.
func (s Service) Namespace() string { return "ns-" + strconv.Itoa(int(s)/ServicesPerNamespace) }

// Cluster returns the name of the Service's cluster and of its endpoints.
func (s Service) Cluster() string { return Cluster(s.Namespace(), s.Name(), 80) }

// Cluster returns the name of any Service's cluster.
func Cluster(namespace, name string, port int) string {
	return fmt.Sprintf("outbound|%d||%s.%s.svc.cluster.local", port, name, namespace)
}

// A Pod is the number of a generated pod.
type Pod int

// Service returns the Service that selects the pod, if the mesh is large enough to have it.
func (p Pod) Service() Service { return Service(p / PodsPerService) }

// Name returns the pod's name.
func (p Pod) Name() string { return "pod-" + strconv.Itoa(int(p)) }

// IP returns the pod's address.
func (p Pod) IP() string { return address(100, int(p)) }

func (p Pod) labels() map[string]string {
	return map[string]string{"app": p.Service().Name(), "version": "v1", capture.TLSModeLabel: capture.TLSModeIstio}
}

func nodeName(n int) string { return "node-" + strconv.Itoa(n%Nodes) }

// SpareIP returns the nth address that no pod has.
func SpareIP(n int) string { return address(150, n) }

// address gives all addresses one length, so that searching for one never finds another.
func address(firstBlock, n int) string {
	return fmt.Sprintf("10.%d.%d.%d", firstBlock+n/10_000, 100+n/100%100, 100+n%100)
}

// Node returns what the pod's sidecar says of itself.
func (p Pod) Node() *corev3.Node {
	labels := map[string]*structpb.Value{}
	for key, value := range p.labels() {
		labels[key] = structpb.NewStringValue(value)
	}
	node := newNode("sidecar", p.IP(), p.Name(), p.Service().Namespace())
	node.Metadata.Fields["SERVICE_ACCOUNT"] = structpb.NewStringValue(p.Service().Name())
	node.Metadata.Fields["LABELS"] = structpb.NewStructValue(&structpb.Struct{Fields: labels})
	return node
}

// ZtunnelNode returns what the ztunnel of the nth Kubernetes node says of itself.
func ZtunnelNode(n int) *corev3.Node {
	node := newNode("ztunnel", address(250, n), "ztunnel-"+strconv.Itoa(n), RootNamespace)
	node.Metadata.Fields["NODE_NAME"] = structpb.NewStringValue(nodeName(n))
	return node
}

func newNode(kind, ip, name, namespace string) *corev3.Node {
	return &corev3.Node{
		Id: fmt.Sprintf("%s~%s~%s.%s~%[4]s.svc.cluster.local", kind, ip, name, namespace),
		Metadata: &structpb.Struct{Fields: map[string]*structpb.Value{
			"NAMESPACE":    structpb.NewStringValue(namespace),
			"INSTANCE_IPS": structpb.NewStringValue(ip),
			"CLUSTER_ID":   structpb.NewStringValue("Kubernetes"),
		}},
	}
}
