package routemodel

import (
	"cmp"
	"slices"
	"time"
)

// Precedence places a rule of the Gateway API among all the rules for its hostname. The rules of a
// VirtualService have none: they apply in the order in which they are written.
type Precedence struct {
	Specificity [5]int // the greater goes first, item by item
	Created     time.Time
	Position    int // within its object
}

// Compare orders rules by the Gateway API's precedence: the most specific match, then the oldest
// object, then by "namespace/name", then as written.
func Compare(a, b HTTPRule) int {
	p, q := a.Precedence, b.Precedence
	if by := cmp.Or(slices.Compare(q.Specificity[:], p.Specificity[:]), p.Created.Compare(q.Created)); by != 0 {
		return by
	}
	x, y := a.Origin.Object, b.Origin.Object
	return cmp.Or(cmp.Compare(x.Namespace+"/"+x.Name, y.Namespace+"/"+y.Name), x.Compare(y), cmp.Compare(p.Position, q.Position))
}

// Sorted returns a copy of some rules in the order of [Compare].
func Sorted(rules []HTTPRule) []HTTPRule {
	return slices.SortedStableFunc(slices.Values(rules), Compare)
}
