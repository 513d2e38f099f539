package inspect

import (
	"context"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint/review"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// Findings are all that is wrong in a mesh.
type Findings struct {
	// Errors counts what is not served as written: invalid objects, unsupported features, and
	// definitions that lose a hostname outright. Warnings counts the other problems and conflicts.
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`

	Problems    []Problem               `json:"problems"`
	Conflicts   []aggregate.Conflict    `json:"conflicts"`
	Differences []difference.Difference `json:"differences"`
	// Survey is nil unless the cluster itself was read, in which case Differences has those of istiod's setup too.
	Survey *difference.Survey `json:"survey,omitempty"`
}

// A Problem is one of an object's.
type Problem struct {
	Object registry.Ref `json:"object"`
	registry.Problem
}

// KindMeshConfig is the kind of the object that the mesh config's problems belong to.
const KindMeshConfig = "MeshConfig"

// Check implements [Inspector].
func (l Local) Check(ctx context.Context) (f Findings, err error) {
	err = l.atLength(ctx, l.Mesh, func(m *mesh.Mesh) error {
		f = l.check(m)
		return nil
	})
	return f, err
}

// check adds what it finds in m, which may be a copy, to the findings that only the mesh itself keeps.
func (l Local) check(m *mesh.Mesh) Findings {
	f := Findings{Problems: []Problem{}, Conflicts: append([]aggregate.Conflict{}, l.Mesh.Conflicts()...)}
	problems := l.Mesh.Problems()
	config, all := registry.Ref{Kind: KindMeshConfig, Name: "mesh"}, map[registry.Ref][]registry.Problem{}
	l.Mesh.Read(func(c *incr.Ctx, s *mesh.State) {
		all[config] = slices.Concat(s.ConfigProblems, s.Store.ProviderProblems(c))
	})
	maps.Copy(all, problems)
	f.Problems = append(f.Problems, listProblems(all, []registry.Ref{config})...)
	m.Read(func(c *incr.Ctx, s *mesh.State) {
		f.Differences = difference.In(&difference.Mesh{Inputs: s.Inputs, Ctx: c, Problems: all, Conflicts: f.Conflicts})
		for _, rule := range configstore.All[virtualservice.Spec](c, s.Store).All() {
			addEmptySubsets(c, s, rule, problems)
		}
		review.AddProblems(c, s.Store, problems)
	})
	f.Problems = append(f.Problems, listProblems(problems, slices.SortedFunc(maps.Keys(problems), registry.Ref.Compare))...)
	for _, problem := range f.Problems {
		f.count(problem.Severity != registry.Warning)
	}
	for _, conflict := range f.Conflicts {
		f.count(!conflict.Partial)
	}
	return f
}

func (f *Findings) count(isError bool) {
	if isError {
		f.Errors++
	} else {
		f.Warnings++
	}
}

func listProblems(all map[registry.Ref][]registry.Problem, refs []registry.Ref) (listed []Problem) {
	for _, ref := range refs {
		for _, problem := range all[ref] {
			listed = append(listed, Problem{ref, problem})
		}
	}
	return listed
}
