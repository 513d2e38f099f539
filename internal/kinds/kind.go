// Package kinds describes custom resources to whatever reads them. A cluster, a folder and
// the validating webhook all go through one [Kind], so they agree on what an object means.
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

	// Unimplemented marks a kind whose objects are only reported. The webhook is not asked about them.
	Unimplemented bool
	// FailsClosed marks a security policy: Convert is given it even if a part could not be read.
	FailsClosed bool

	NewSpec   func() proto.Message
	NewStatus func() proto.Message // nil when Convert does not read the status

	// Convert validates an object and returns its value, or nil to leave it out.
	// The problems it returns include the object's Unreadable ones.
	Convert func(Object) (registry.Value, []registry.Problem)
}

// An Object is a decoded custom resource. Convert may keep or modify its parts.
type Object struct {
	Meta   metav1.ObjectMeta
	Spec   proto.Message // never nil
	Status proto.Message // nil without NewStatus

	// Unreadable lists the fields that were dropped from Spec: unknown ones as Unsupported, and
	// those of the wrong type as Invalid. A security policy that has any must fail closed.
	Unreadable []registry.Problem
}
