// Package testkind is a small custom resource in the manner of the Gateway API's, for the tests of
// all that reads kinds. It has Go types and no namespace, and shares its name with a kind of Istio's.
package testkind

import (
	"reflect"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
)

// RefKind is the Kind of the objects' refs.
const RefKind = "ServiceEntry.test.fairway.example"

// CRD defines the kind, and accepts any spec.
const CRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: serviceentries.test.fairway.example}
spec:
  group: test.fairway.example
  names: {kind: ServiceEntry, plural: serviceentries}
  scope: Cluster
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

// Spec has one field of each shape.
type Spec struct {
	Common    `json:",inline"`
	Listeners []Listener        `json:"listeners,omitempty"`
	Default   *Listener         `json:"default,omitempty"`
	Options   map[string]string `json:"options,omitempty"`
}

// Common is inlined in [Spec].
type Common struct {
	Class string `json:"class"`
}

// A Listener is an item of [Spec].
type Listener struct {
	Name string `json:"name"`
	Port *int32 `json:"port,omitempty"`
}

// Status is the kind's status.
type Status struct {
	Address string `json:"address"`
}

// A Value is all that the kind's conversion was given.
type Value kinds.Typed[Spec, Status]

// Equal implements [registry.Value].
func (v *Value) Equal(other registry.Value) bool { return reflect.DeepEqual(registry.Value(v), other) }

// Kind returns the kind.
func Kind() kinds.Kind {
	return kinds.WithTypes(kinds.Kind{
		Group: "test.fairway.example", Name: "ServiceEntry", Plural: "serviceentries", Versions: []string{"v1"},
		ClusterScoped: true, Qualified: true,
	}, func(o kinds.Typed[Spec, Status]) (registry.Value, []registry.Problem) {
		return (*Value)(&o), o.Unreadable
	})
}
