// Package ambientapi holds the messages that ztunnel exchanges with a control plane (workloadpb,
// securitypb) and with a node agent (zdspb). Istio publishes them in no module of their own, so the
// .proto files here restate the wire format: package names, message names and field numbers are
// ztunnel's and must not change. Run `go generate` after editing one; it needs no protoc.
package ambientapi

//go:generate go run ./gen

// The xDS type URLs that ztunnel subscribes to.
const (
	AddressType       = "type.googleapis.com/istio.workload.Address"
	AuthorizationType = "type.googleapis.com/istio.security.Authorization"
)

// What ztunnel assumes of a workload that leaves these fields empty.
const (
	DefaultTrustDomain = "cluster.local"
	DefaultCluster     = "Kubernetes"
)
