// Package validate checks the fields of a config object, and collects its problems with their paths
// and remedies. It has the checks that several kinds share.
package validate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
)

// A review collects the problems of one object.
type review struct {
	kinds.Object
	domain   string
	problems []registry.Problem
}

// A Field is a place in the object under review.
type Field struct {
	*review
	path string
}

// Spec starts the review of an object, and returns its spec. Short host names are completed with the
// cluster's domain, such as "cluster.local".
func Spec(o kinds.Object, domain string) Field {
	spec := Field{&review{Object: o, domain: domain, problems: slices.Clone(o.Unreadable)}, "spec"}
	if o.Spec != nil {
		spec.wellFormed(o.Spec.ProtoReflect())
	}
	return spec
}

// Problems returns those that the review has found so far.
func (r *review) Problems() []registry.Problem { return r.problems }

// Add notes problems that were found without a Field.
func (r *review) Add(problems ...registry.Problem) { r.problems = append(r.problems, problems...) }

// Annotation returns the place of one of the object's annotations.
func (r *review) Annotation(name string) Field { return Field{r, "metadata.annotations." + name} }

// Path returns the field's place, such as "spec.http[0]".
func (f Field) Path() string { return f.path }

// At returns a field below this one.
func (f Field) At(name string) Field { return Field{f.review, f.path + "." + name} }

// Item returns an item of this list.
func (f Field) Item(i int) Field { return Field{f.review, f.path + "[" + strconv.Itoa(i) + "]"} }

func (f Field) report(severity registry.Severity, value, reason, remedy string) {
	const longest = 80
	value = brief.Text(value, longest)
	f.problems = append(f.problems, registry.Problem{Severity: severity, Field: f.path, Value: value, Reason: reason, Remedy: remedy})
}

// Invalid reports what makes the object invalid.
func (f Field) Invalid(value, reason, remedy string) {
	f.report(registry.Invalid, value, reason, remedy)
}

// Warn reports what is served as written, but may not be what was meant.
func (f Field) Warn(value, reason, remedy string) {
	f.report(registry.Warning, value, reason, remedy)
}

// Unsupported reports a field that is not implemented, and what happens instead.
func (f Field) Unsupported(value, consequence, remedy string) {
	f.report(registry.Unsupported, value, "not implemented, so "+consequence, remedy)
}

// Ignored reports a field that is not implemented, if it is set.
func (f Field) Ignored(isSet bool) {
	if isSet {
		f.Unsupported("", "it has no effect", "remove it")
	}
}

// Missing reports a required field.
func (f Field) Missing(remedy string) { f.Invalid("", "is required", remedy) }

// ClashesWith reports two fields of which only one may be set.
func (f Field) ClashesWith(other string) {
	f.Invalid("", "cannot be set together with "+other, "keep one of the two")
}

// Repeats reports a value that must be unique.
func (f Field) Repeats(value string) { f.Invalid(value, "occurs twice", "keep one of the two") }

// AtMost checks a size, and reports whether it is within the limit.
func (f Field) AtMost(size, limit int, unit string) bool {
	if size > limit {
		f.Invalid("", fmt.Sprintf("has %d %s", size, unit), fmt.Sprintf("keep to the limit of %d", limit))
	}
	return size <= limit
}

// Sound runs checks, and reports whether they found nothing worse than a warning.
func (r *review) Sound(checks func()) bool {
	before := len(r.problems)
	checks()
	return !slices.ContainsFunc(r.problems[before:], func(p registry.Problem) bool { return p.Severity != registry.Warning })
}

// Servable reports whether a traffic rule may be served. Besides an invalid one, that excludes one
// that has lost a condition to an unknown field, and would take traffic that is not meant for it.
func (r *review) Servable() bool {
	for i, p := range r.Unreadable {
		if strings.Contains(p.Field, ".match[") || strings.HasPrefix(p.Field, "spec.workloadSelector.") {
			r.problems[i].Severity = registry.Invalid
		}
	}
	return !slices.ContainsFunc(r.problems, func(p registry.Problem) bool { return p.Severity == registry.Invalid })
}

// Explain adds to the remedies of the problems since the first few how a policy fails closed.
func (r *review) Explain(since int, consequence string) {
	for i := since; i < len(r.problems); i++ {
		if p := &r.problems[i]; p.Severity != registry.Warning {
			p.Remedy += " (" + consequence + ")"
		}
	}
}
