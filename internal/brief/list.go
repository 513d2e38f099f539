package brief

import (
	"slices"

	"github.com/fairway-mesh/fairway/registry"
)

// A List collects problems of one severity as they are found, and holds no more than it will show.
type List struct {
	Limit int // as for [Problems]

	listed  []registry.Problem
	omitted int
}

// Add lists the problems, or only counts them once the list is full.
func (l *List) Add(problems ...registry.Problem) {
	room := min(len(problems), l.Limit-len(l.listed))
	for _, p := range problems[:room] {
		l.listed = append(l.listed, shorten(p))
	}
	l.omitted += len(problems) - room
}

// Problems returns what is listed. If some are not, their count takes the last place.
func (l *List) Problems() []registry.Problem {
	if l.omitted == 0 {
		return l.listed
	}
	last := len(l.listed) - 1
	return append(slices.Clip(l.listed[:last]), omitted(l.listed[last], l.omitted+1))
}
