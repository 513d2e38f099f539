package rules

import (
	"slices"
	"strconv"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
)

// A review collects the problems of one object.
type review struct {
	kinds.Object
	domain   string
	problems []registry.Problem
}

// A field is a place in the object under review.
type field struct {
	*review
	path string
}

func (f field) at(name string) field { return field{f.review, f.path + "." + name} }

func (f field) item(i int) field { return field{f.review, f.path + "[" + strconv.Itoa(i) + "]"} }

func (f field) report(severity registry.Severity, value, reason, remedy string) {
	const longest = 200
	if runes := []rune(value); len(runes) > longest {
		value = string(runes[:longest]) + "..."
	}
	f.problems = append(f.problems, registry.Problem{Severity: severity, Field: f.path, Value: value, Reason: reason, Remedy: remedy})
}

func (f field) invalid(value, reason, remedy string) {
	f.report(registry.Invalid, value, reason, remedy)
}

// valid reports whether nothing so far makes the object invalid.
func (r *review) valid() bool {
	return !slices.ContainsFunc(r.problems, func(p registry.Problem) bool { return p.Severity == registry.Invalid })
}
