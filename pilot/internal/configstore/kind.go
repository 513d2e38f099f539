package configstore

import (
	"cmp"
	"maps"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
)

// Istio's API groups.
const (
	NetworkingGroup = "networking.istio.io"
	SecurityGroup   = "security.istio.io"
)

// The versions that most kinds of those groups have.
var (
	NetworkingVersions = []string{"v1", "v1beta1", "v1alpha3"}
	SecurityVersions   = []string{"v1", "v1beta1"}
)

// A Kind is all that Fairway knows about one kind of config object. S is the type of its validated
// spec. Kinds that share it share their indexes. Only the first three fields are required.
type Kind[S any] struct {
	// Resource names the kind and says how to decode it. Its Convert is left out.
	Resource kinds.Kind
	// Validate checks one object by itself, and returns the spec to serve, or false to leave it out.
	// For a security policy that cannot be honoured, it returns one that fails closed.
	Validate func(spec validate.Field) (S, bool)
	Equal    func(a, b S) bool

	// Hosts lists where [ForHost] finds an object.
	Hosts func(*meshconfig.Config, *Object[S]) []HostKey
	// Attachment says which workloads a policy applies to, for [Attached] and its like.
	Attachment func(S) Attachment
	// MeshSelector returns an object's selector over the pods of every namespace, for [MeshSelectors].
	MeshSelector func(S) registry.Labels
	// Keys lists where [ByKey] finds an object.
	Keys func(*Object[S]) []Key
	// ClientLabels lists the labels by which an object tells clients apart: a [LabelTest], or a
	// key alone if any value of it matters.
	ClientLabels func(*Object[S]) []string
	// Check reports the problems that show only beside other objects.
	Check func(*Checker, *Object[S])
	// Preview is run at admission, before the object is stored. It may be Check itself.
	Preview func(*Checker, *Object[S])
}

// New returns an object that Fairway makes up itself.
func (k *Kind[S]) New(ref registry.Ref, spec S) *Object[S] {
	return &Object[S]{Ref: ref, Namespace: ref.Namespace, Name: ref.Name, Spec: spec, kind: k}
}

// Reader returns the kind as sources and the webhook take it, for a cluster with a DNS domain.
func (k *Kind[S]) Reader(domain string) kinds.Kind {
	reader := k.Resource
	reader.Convert = func(o kinds.Object) (registry.Value, []registry.Problem) {
		field := validate.Spec(o, domain)
		spec, served := k.Validate(field)
		if !served {
			return nil, field.Problems()
		}
		return &Object[S]{
			Namespace: o.Meta.Namespace, Name: o.Meta.Name, Created: o.Meta.CreationTimestamp.Time,
			Generation: o.Meta.Generation, Labels: o.Meta.Labels, Spec: spec, kind: k,
		}, field.Problems()
	}
	return reader
}

// EqualMessages is the Equal of a kind whose spec is a protobuf message.
func EqualMessages[S proto.Message](a, b S) bool { return proto.Equal(a, b) }

// An Object is a validated config object. It never changes.
type Object[S any] struct {
	Ref             registry.Ref // set by the store
	Namespace, Name string
	Created         time.Time
	Generation      int64
	Labels          registry.Labels
	Spec            S

	kind *Kind[S]
}

// Equal implements [registry.Value].
func (o *Object[S]) Equal(other registry.Value) bool {
	p, ok := other.(*Object[S])
	return ok && o.Namespace == p.Namespace && o.Name == p.Name && o.Created.Equal(p.Created) &&
		o.Generation == p.Generation && maps.Equal(o.Labels, p.Labels) && o.kind.Equal(o.Spec, p.Spec)
}

// CompareAge orders stored objects, the oldest first.
func (o *Object[S]) CompareAge(other *Object[S]) int {
	return cmp.Or(o.Created.Compare(other.Created), o.Ref.Compare(other.Ref))
}
