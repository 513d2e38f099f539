// Package resources encodes xDS resources, and adds them up into sets at a cost that follows the change.
package resources

import (
	"slices"

	"github.com/fairway-mesh/fairway/xds"
)

// A List is the few resources of one thing.
type List []*xds.Resource

// Optional returns a list of the resource, or for nil an empty one.
func Optional(r *xds.Resource) List {
	if r == nil {
		return nil
	}
	return List{r}
}

// Equal reports whether two lists have the same content.
func (l List) Equal(other List) bool { return slices.EqualFunc(l, other, (*xds.Resource).Equal) }

// Named returns the resource with a name, or nil.
func (l List) Named(name string) *xds.Resource {
	if i := slices.IndexFunc(l, func(r *xds.Resource) bool { return r.Name() == name }); i >= 0 {
		return l[i]
	}
	return nil
}
