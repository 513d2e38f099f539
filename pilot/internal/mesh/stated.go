package mesh

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// statedProblems derives the validation problems that sources report, less those outside discoverySelectors.
type statedProblems struct {
	services *aggregate.Registry

	noted       map[registry.Ref]bool // those in objects, which are few
	objects     incr.Index[struct{}, *statement]
	ambientPods int
	anyAmbient  *incr.Table[struct{}, bool]
	fold        *incr.Fold[struct{}, *statement, []statement, pmap.Map[[]statement]]
}

// A statement is what a record says of its object. Every ServiceEntry has one, since its status is
// written even if it has no problem.
type statement struct {
	ref      registry.Ref
	problems []registry.Problem
	narrowed bool // it is a service with an exportTo that ztunnel cannot express
}

func equalStatements(a, b []statement) bool {
	return slices.EqualFunc(a, b, func(a, b statement) bool { return a.ref == b.ref && slices.Equal(a.problems, b.problems) })
}

var narrowedExport = registry.Problem{
	Severity: registry.Warning, Field: "exportTo",
	Reason: "ztunnel cannot export to a list of namespaces, so among ambient pods only its own namespace sees it",
	Remedy: `export it to "*" or to "."`,
}

func newStatedProblems(g *incr.Graph, services *aggregate.Registry) *statedProblems {
	s := &statedProblems{
		services: services, noted: map[registry.Ref]bool{},
		objects: incr.NewIndex[struct{}, *statement](g), anyAmbient: incr.NewTable[struct{}, bool](g),
	}
	s.fold = incr.NewFold(g, incr.FoldSpec[struct{}, *statement, []statement, pmap.Map[[]statement]]{
		Items: func(c *incr.Ctx, all struct{}) []pmap.Map[*statement] {
			return []pmap.Map[*statement]{s.objects.Get(c, all)}
		},
		Map: s.derive, Equal: equalStatements, Reducer: incr.Collect[struct{}, statement],
	})
	return s
}

// put takes in a record whose object had the value old.
func (s *statedProblems) put(record registry.Record, old registry.Value) {
	s.ambientPods += countAmbient(record.Value) - countAmbient(old)
	s.anyAmbient.Set(struct{}{}, s.ambientPods > 0)

	ref := record.Ref
	service, _ := record.Value.(*registry.Service)
	narrowed := service != nil && !service.ExportTo.Public() && service.ExportTo.Beyond(ref.Namespace)
	switch {
	case narrowed || len(record.Problems) > 0 || service != nil && ref.Kind == registry.KindServiceEntry:
		s.noted[ref] = true
		s.objects.Put(struct{}{}, ref.String(), &statement{ref, record.Problems, narrowed})
	case s.noted[ref]:
		delete(s.noted, ref)
		s.objects.Put(struct{}{}, ref.String(), nil)
	}
}

func countAmbient(value registry.Value) int {
	if w, ok := value.(*registry.Workload); ok && w.Ambient {
		return 1
	}
	return 0
}

// get returns the statement of each object within the discovery selectors, by the string form of its ref.
func (s *statedProblems) get(c *incr.Ctx) pmap.Map[[]statement] { return s.fold.Get(c, struct{}{}) }

func (s *statedProblems) derive(c *incr.Ctx, all struct{}, _ string, stated *statement) []statement {
	if !s.services.Selected(c, stated.ref) {
		return nil
	}
	result := *stated
	if stated.narrowed && s.anyAmbient.Get(c, all) {
		result.problems = append(slices.Clip(stated.problems), narrowedExport)
	}
	return []statement{result}
}
