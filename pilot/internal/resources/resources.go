// Package resources encodes xDS resources, and adds them up into sets at a cost that follows the change.
package resources

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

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

// Encode returns a message as a resource.
func Encode(name string, m proto.Message) *xds.Resource { return must(xds.Encode(name, m)) }

// EncodePart returns a message as a part of a resource.
func EncodePart(m proto.Message) *xds.Part { return must(xds.EncodePart(m)) }

// must is for encoding, which fails only on a string that is not UTF-8. The feed leaves out, and
// reports, every object that has one.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("resources: %v", err))
	}
	return value
}
