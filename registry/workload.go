package registry

import (
	"reflect"
	"strings"
)

// A Workload is a pod or a WorkloadEntry: something that services select and proxies run beside.
// A pod that has finished is no workload.
type Workload struct {
	UID string
	// Addresses have the forms of Endpoint.Address. A pod has none until it is given its IPs.
	Addresses []string
	// Ports are a pod's TCP container ports, or a WorkloadEntry's ports.
	Ports []NamedPort
	// Health is Terminating for a pod that is being deleted, else as its readiness says.
	Health Health
	Weight uint32

	Labels         Labels
	ServiceAccount string
	Locality       Locality // its own; when empty, that of Node applies
	Network        string
	Node           string

	HostNetwork bool
	Ambient     bool   // the node agent has handed it to ztunnel
	Proxyless   bool   // its gRPC library is configured instead of a sidecar
	Injected    bool   // its spec has a proxy's container
	ProxyUser   bool   // an application runs as a sidecar's user or group, whose traffic is not captured
	Owner       string // the Deployment or other controller that it belongs to, by name

	// ProxyAnnotations are those of a pod that say whether it gets a proxy, what is captured and how the proxy starts.
	ProxyAnnotations Labels
}

// Equal implements [Value].
func (w *Workload) Equal(other Value) bool { return reflect.DeepEqual(Value(w), other) }

// A Namespace carries the settings that a Kubernetes namespace has for all that is in it.
type Namespace struct {
	Labels       Labels
	Distribution Distribution
}

// Equal implements [Value].
func (n *Namespace) Equal(other Value) bool { return reflect.DeepEqual(Value(n), other) }

// A Node lends its locality to the pods on it.
type Node struct {
	Locality Locality
}

// Equal implements [Value].
func (n *Node) Equal(other Value) bool { return reflect.DeepEqual(Value(n), other) }

// ParseLocality reads "region/zone/subzone", of which the later parts may be missing.
func ParseLocality(text string) Locality {
	var l Locality
	l.Region, text, _ = strings.Cut(text, "/")
	l.Zone, l.Subzone, _ = strings.Cut(text, "/")
	return l
}

// String returns the form that [ParseLocality] reads.
func (l Locality) String() string {
	return strings.TrimRight(l.Region+"/"+l.Zone+"/"+l.Subzone, "/")
}

// Locality returns the place that Istio's locality labels name, if there are any.
func (l Labels) Locality() Locality {
	for _, key := range []string{"topology.istio.io/locality", "istio-locality"} {
		if text := l[key]; text != "" {
			if !strings.Contains(text, "/") {
				text = strings.ReplaceAll(text, ".", "/") // a Kubernetes label cannot hold a slash
			}
			return ParseLocality(text)
		}
	}
	return Locality{}
}
