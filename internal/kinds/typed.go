package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/registry"
)

// Typed is the [Object] of a kind whose spec and status are Go types with JSON tags.
type Typed[Spec, Status any] struct {
	Meta       metav1.ObjectMeta
	Spec       *Spec   // never nil
	Status     *Status // never nil
	Unreadable []registry.Problem
}

// NoStatus is the status of a kind that has none, or does not read it.
type NoStatus = skipped

// WithTypes completes a kind whose spec and status are Go types. convert has the duties of
// [Kind.Convert]. It must also supply the CRD's defaults and checks, which a file has not been through.
func WithTypes[Spec, Status any](kind Kind, convert func(Typed[Spec, Status]) (registry.Value, []registry.Problem)) Kind {
	kind.decodeTyped = func(specJSON, statusJSON []byte) Object {
		spec, status := new(Spec), new(Status)
		DecodeStruct(statusJSON, status, "status")
		return Object{typedSpec: spec, typedStatus: status, Unreadable: DecodeStruct(specJSON, spec, "spec")}
	}
	kind.Convert = func(o Object) (registry.Value, []registry.Problem) {
		return convert(Typed[Spec, Status]{
			Meta: o.Meta, Spec: o.typedSpec.(*Spec), Status: o.typedStatus.(*Status), Unreadable: o.Unreadable,
		})
	}
	return kind
}

// SpecOf returns the spec of an object whose kind was made by [WithTypes].
func SpecOf[Spec any](o Object) *Spec { return o.typedSpec.(*Spec) }
