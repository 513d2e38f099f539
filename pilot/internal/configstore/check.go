package configstore

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

// A Report is a problem of an object that is valid by itself, and shows only beside other objects.
type Report struct {
	Ref registry.Ref
	registry.Problem
}

// Reports returns the reports of every object that has any, by the string form of its ref.
func (s *Store) Reports(c *incr.Ctx) pmap.Map[[]Report] { return s.reports.Get(c, struct{}{}) }

func (s *Store) newReportFold() *incr.Fold[struct{}, stored, []Report, pmap.Map[[]Report]] {
	return incr.NewFold(s.graph, incr.FoldSpec[struct{}, stored, []Report, pmap.Map[[]Report]]{
		Items:   func(c *incr.Ctx, all struct{}) []pmap.Map[stored] { return []pmap.Map[stored]{s.checked.Get(c, all)} },
		Map:     func(c *incr.Ctx, _ struct{}, _ string, o stored) []Report { return o.check(c, s) },
		Equal:   slices.Equal[[]Report],
		Reducer: incr.Collect[struct{}, Report],
	})
}

// A Checker collects the reports of one object. The check runs again when anything that it read changes.
type Checker struct {
	*Store
	Ctx *incr.Ctx

	ref   registry.Ref
	found []Report
}

func (o *Object[S]) check(c *incr.Ctx, s *Store) []Report { return o.checkWith(c, s, o.kind.Check) }

func (o *Object[S]) checkWith(c *incr.Ctx, s *Store, check func(*Checker, *Object[S])) []Report {
	checker := Checker{Store: s, Ctx: c, ref: o.Ref}
	if s.Registry.Selected(c, o.Ref) {
		check(&checker, o)
	}
	return checker.found
}

// Preview returns the problems that would be reported of a value if it were stored.
func (s *Store) Preview(c *incr.Ctx, ref registry.Ref, value registry.Value) (problems []registry.Problem) {
	if object, ok := value.(stored); ok {
		for _, report := range object.preview(c, s, ref) {
			problems = append(problems, report.Problem)
		}
	}
	return problems
}

func (o *Object[S]) preview(c *incr.Ctx, s *Store, ref registry.Ref) []Report {
	if o.kind.Preview == nil {
		return nil
	}
	candidate := *o
	candidate.Ref = ref
	return candidate.checkWith(c, s, o.kind.Preview)
}

// Warn reports a field of the object.
func (c *Checker) Warn(field, value, reason, remedy string) {
	c.Report(registry.Problem{Severity: registry.Warning, Field: field, Value: value, Reason: reason, Remedy: remedy})
}

// Unsupported reports a field of the object that is not served as written.
func (c *Checker) Unsupported(field, value, reason, remedy string) {
	c.Report(registry.Problem{Severity: registry.Unsupported, Field: field, Value: value, Reason: reason, Remedy: remedy})
}

// Report notes a problem of the object, unless it has been noted already.
func (c *Checker) Report(problem registry.Problem) {
	if report := (Report{c.ref, problem}); !slices.Contains(c.found, report) {
		c.found = append(c.found, report)
	}
}
