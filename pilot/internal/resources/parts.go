package resources

import (
	"hash/fnv"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/xds"
)

// partBuckets is few enough that xds.Assemble takes the buckets as they are, and does not copy them into runs.
const partBuckets = 61

// Parts are the named parts of one large resource, in an order that depends only on their names.
// They are kept joined in buckets, and a change joins only its own again. The zero Parts is empty.
type Parts struct {
	buckets [partBuckets]struct {
		parts  map[string]*xds.Part
		joined *xds.Part // nil after a change
	}
}

// Set stores a part, or with nil removes it.
func (p *Parts) Set(name string, part *xds.Part) {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name))
	bucket := &p.buckets[hash.Sum32()%partBuckets]
	bucket.joined = nil
	switch {
	case part == nil:
		delete(bucket.parts, name)
	case bucket.parts == nil:
		bucket.parts = map[string]*xds.Part{name: part}
	default:
		bucket.parts[name] = part
	}
}

// Assemble returns the resource that the parts make up.
func (p *Parts) Assemble(typeURL, name string) *xds.Resource {
	return xds.Assemble(typeURL, name, p.Joined())
}

// Joined returns the parts in a few pieces, for a resource that has others too.
func (p *Parts) Joined() (joined []*xds.Part) {
	for i := range p.buckets {
		bucket := &p.buckets[i]
		if len(bucket.parts) == 0 {
			continue
		}
		if bucket.joined == nil {
			parts := make([]*xds.Part, 0, len(bucket.parts))
			for _, name := range slices.Sorted(maps.Keys(bucket.parts)) {
				parts = append(parts, bucket.parts[name])
			}
			bucket.joined = xds.Join(parts)
		}
		joined = append(joined, bucket.joined)
	}
	return joined
}

// Empty reports whether there are no parts.
func (p *Parts) Empty() bool {
	for i := range p.buckets {
		if len(p.buckets[i].parts) > 0 {
			return false
		}
	}
	return true
}
