package registry

import "reflect"

// An Endpoint is one place where a service runs.
type Endpoint struct {
	// Address is an IP address in canonical form, a DNS name, or "unix://" and a path.
	Address string
	// Ports overrides the service's target ports, by service port name.
	Ports  []NamedPort
	Health Health
	Weight uint32 // zero counts as one

	Labels         Labels
	ServiceAccount string // in the service's namespace
	Locality       Locality
	Network        string
}

// An EndpointSet is a share of a Kubernetes Service's endpoints: an EndpointSlice.
// It belongs to the Service of its own source and namespace.
type EndpointSet struct {
	Service string      // the Service's name
	Ports   []NamedPort // by service port name; the members serve no other port
	Members []Member
}

// Equal implements [Value].
func (s *EndpointSet) Equal(other Value) bool { return reflect.DeepEqual(Value(s), other) }

// A Member is one address of an [EndpointSet].
type Member struct {
	Address  string // an IP address in canonical form
	Health   Health
	Pod      string // the pod that lends it labels, identity and locality, if one is named
	Hostname string // its DNS label under a headless Service, if it has one
	Node     string
}

// A NamedPort gives the number behind a port name.
type NamedPort struct {
	Name   string
	Number uint16
}

// Health says whether an endpoint should get new requests.
type Health uint8

// The states of an endpoint, best first.
const (
	Healthy     Health = iota
	Unhealthy          // not ready
	Draining           // terminating, but still serving
	Terminating        // terminating and no longer serving
)

// A Locality places a workload. Any part may be empty.
type Locality struct {
	Region  string `json:"region,omitempty"`
	Zone    string `json:"zone,omitempty"`
	Subzone string `json:"subzone,omitempty"`
}

// Labels are an object's labels, or a selector over them.
type Labels map[string]string

// Contains reports whether l has every label of subset.
func (l Labels) Contains(subset Labels) bool {
	for key, want := range subset {
		if got, found := l[key]; !found || got != want {
			return false
		}
	}
	return true
}
