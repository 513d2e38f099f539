// Package registry defines what a service registry tells Fairway: plain values that describe
// services, endpoints and workloads, and the [Source] interface that delivers them.
//
// A source only converts. Joining objects to each other and deciding who owns a hostname is the
// control plane's work, so a source keeps no derived state that could drift.
package registry

import (
	"cmp"
	"context"
	"slices"
)

// A Source feeds one registry's objects to Fairway.
type Source interface {
	// Name identifies the source in reports, and is the Source of every Ref it delivers.
	Name() string

	// Run delivers records until ctx ends, and then returns nil. It retries an unreachable backend
	// for ever, and never takes a failure for an empty registry. An error means that the source
	// cannot start, however often it is tried.
	Run(ctx context.Context, sink Sink) error
}

// A Sink receives one source's records. Its methods are safe for concurrent use and return quickly.
type Sink interface {
	// Apply makes the records take effect together. Each replaces all that its object declared before.
	Apply(records ...Record)

	// Synced says that the first complete listing has been applied. Nothing is served before it.
	Synced()

	// SetHealth says why the source cannot follow its backend, or with nil that it can again.
	SetHealth(err error)
}

// A Record is the present state of one object. With neither a Value nor Problems, the object is gone.
type Record struct {
	Ref      Ref
	Value    Value // nil for an object that is left out
	Problems []Problem
}

// Gone reports whether the record deletes its object.
func (r Record) Gone() bool { return r.Value == nil && len(r.Problems) == 0 }

// Equal reports whether replacing the record by other would change nothing.
func (r Record) Equal(other Record) bool {
	sameValue := r.Value == other.Value || r.Value != nil && other.Value != nil && r.Value.Equal(other.Value)
	return sameValue && slices.Equal(r.Problems, other.Problems)
}

// A Value is what an object declares: a [*Service], [*EndpointSet], [*Workload], [*Namespace] or
// [*Node]. Neither it nor anything it points to may change once it has been applied.
type Value interface {
	// Equal reports whether replacing the value by other would change nothing.
	Equal(other Value) bool
}

// A Ref names an object.
type Ref struct {
	Source    string `json:"source"` // for a Kubernetes cluster, its ID
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// The kinds that Fairway's own sources deliver. Another source names its own.
const (
	KindService       = "Service"
	KindEndpointSlice = "EndpointSlice"
	KindPod           = "Pod"
	KindNode          = "Node"
	KindNamespace     = "Namespace"
	KindServiceEntry  = "ServiceEntry"
	KindWorkloadEntry = "WorkloadEntry"
)

// String returns a form such as "Service shop/cart (Kubernetes)".
func (r Ref) String() string {
	name := r.Name
	if r.Namespace != "" {
		name = r.Namespace + "/" + name
	}
	if r.Source == "" {
		return r.Kind + " " + name
	}
	return r.Kind + " " + name + " (" + r.Source + ")"
}

// Compare orders refs by namespace, name, kind and source.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(
		cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name),
		cmp.Compare(r.Kind, other.Kind), cmp.Compare(r.Source, other.Source),
	)
}
