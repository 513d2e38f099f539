package configstore

import (
	"slices"

	"github.com/fairway-mesh/fairway/registry"
)

// A Client is the workload on whose behalf a traffic rule is looked up.
type Client struct {
	Namespace string
	Labels    registry.Labels
	Imports   func(namespace, hostname string) bool // nil imports everything
}

// Exceptions name the clients for which a lookup may have another answer than it had for one
// without a namespace, or without labels. To name too many costs only time.
type Exceptions struct {
	Namespaces []string
	Labels     []string // in the forms of [Kind.ClientLabels]
}

// ExportOr returns where an object is exported: as it says, or else by the mesh's default.
func ExportOr(declared []string, fallback registry.ExportTo) registry.ExportTo {
	if len(declared) == 0 {
		return fallback
	}
	return declared
}

// Audiences returns the namespaces that an export which is not public reaches.
func Audiences(export registry.ExportTo, owner string) (namespaces []string) {
	for _, namespace := range export {
		if namespace == "." {
			namespace = owner
		}
		if export.Reaches(owner, namespace) {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

// Add notes more exceptions.
func (e *Exceptions) Add(more Exceptions) {
	e.Namespaces, e.Labels = append(e.Namespaces, more.Namespaces...), append(e.Labels, more.Labels...)
}

// Equal reports whether the two name the same clients in the same order.
func (e Exceptions) Equal(other Exceptions) bool {
	return slices.Equal(e.Namespaces, other.Namespaces) && slices.Equal(e.Labels, other.Labels)
}
