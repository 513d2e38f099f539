package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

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
	const longest = 80
	if len(value) > longest {
		value = strings.ToValidUTF8(value[:longest], "") + "..."
	}
	f.problems = append(f.problems, registry.Problem{Severity: severity, Field: f.path, Value: value, Reason: reason, Remedy: remedy})
}

func (f field) invalid(value, reason, remedy string) {
	f.report(registry.Invalid, value, reason, remedy)
}

func (f field) warn(value, reason, remedy string) {
	f.report(registry.Warning, value, reason, remedy)
}

// unsupported reports a field that is not implemented, and what happens instead.
func (f field) unsupported(value, consequence, remedy string) {
	f.report(registry.Unsupported, value, "not implemented, so "+consequence, remedy)
}

// ignored reports a field that is not implemented, if it is set.
func (f field) ignored(isSet bool) {
	if isSet {
		f.unsupported("", "it has no effect", "remove it")
	}
}

func (f field) missing(remedy string) { f.invalid("", "is required", remedy) }

func (f field) clashesWith(other string) {
	f.invalid("", "cannot be set together with "+other, "keep one of the two")
}

func (f field) repeats(value string) { f.invalid(value, "occurs twice", "keep one of the two") }

// atMost checks a size, and reports whether it is within the limit.
func (f field) atMost(size, limit int, unit string) bool {
	if size > limit {
		f.invalid("", fmt.Sprintf("has %d %s", size, unit), fmt.Sprintf("keep to the limit of %d", limit))
	}
	return size <= limit
}

// sound runs checks, and reports whether they found nothing worse than a warning.
func (r *review) sound(checks func()) bool {
	before := len(r.problems)
	checks()
	return !slices.ContainsFunc(r.problems[before:], func(p registry.Problem) bool { return p.Severity != registry.Warning })
}

// servable reports whether a traffic rule may be served. Besides an invalid one, that excludes one
// that has lost a condition to an unknown field, and would take traffic that is not meant for it.
func (r *review) servable() bool {
	for i, p := range r.Unreadable {
		if strings.Contains(p.Field, ".match[") || strings.HasPrefix(p.Field, "spec.workloadSelector.") {
			r.problems[i].Severity = registry.Invalid
		}
	}
	return !slices.ContainsFunc(r.problems, func(p registry.Problem) bool { return p.Severity == registry.Invalid })
}

// explain adds to the remedies of the problems since the first few how a policy fails closed.
func (r *review) explain(since int, consequence string) {
	for i := since; i < len(r.problems); i++ {
		if p := &r.problems[i]; p.Severity != registry.Warning {
			p.Remedy += " (" + consequence + ")"
		}
	}
}
