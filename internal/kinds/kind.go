// Package kinds describes custom resources to whatever reads them. A cluster, a folder and
// the validating webhook all go through one [Kind], so they agree on what an object means.
//
// A kind whose spec is a protobuf message, as Istio's are, sets NewSpec and Convert. One whose spec
// is a Go type with JSON tags, as the Gateway API's are, is made by [WithTypes].
package kinds

import (
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/registry"
)

// A Kind is one custom resource.
type Kind struct {
	Group    string
	Name     string   // such as "ServiceEntry"
	Plural   string   // such as "serviceentries"
	Versions []string // every served version, the preferred one first

	// ClusterScoped marks a kind whose objects have no namespace.
	ClusterScoped bool
	// Qualified adds the group to [Kind.RefKind], for a Name that another group also has.
	Qualified bool
	// Unimplemented marks a kind whose objects are only reported.
	Unimplemented bool
	// AlwaysAdmitted marks a kind of which the webhook only warns. Its objects are admitted while Fairway is down, too.
	AlwaysAdmitted bool
	// FailsClosed marks a security policy: Convert is given it even if a part could not be read.
	FailsClosed bool

	NewSpec   func() proto.Message // nil for a kind made by WithTypes
	NewStatus func() proto.Message // nil when Convert does not read the status

	// Convert validates an object and returns its value, or nil to leave it out.
	// The problems it returns include the object's Unreadable ones.
	Convert func(Object) (registry.Value, []registry.Problem)

	decodeTyped func(spec, status []byte) Object // set by WithTypes
}

// RefKind returns the Kind of the [registry.Ref] of the kind's objects: its Name or, if it is
// Qualified, kubectl's form with the group, such as "Gateway.gateway.networking.k8s.io".
func (k Kind) RefKind() string {
	if k.Qualified {
		return k.Name + "." + k.Group
	}
	return k.Name
}

// An Object is a decoded custom resource. Convert may keep or modify its parts.
type Object struct {
	Meta   metav1.ObjectMeta // all but the managed fields
	Spec   proto.Message     // nil only without NewSpec
	Status proto.Message     // nil without NewStatus

	// Unreadable lists the fields that were dropped from the spec: unknown ones as Unsupported, and
	// those of the wrong type as Invalid. A security policy that has any must fail closed.
	// Past a limit, one Invalid problem at a field of the spec stands for all the rest within it.
	Unreadable []registry.Problem

	typedSpec, typedStatus any // pointers to the types given to WithTypes
}
