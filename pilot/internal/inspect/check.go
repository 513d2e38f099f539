package inspect

import (
	"context"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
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

	Problems    []Problem            `json:"problems"`
	Conflicts   []aggregate.Conflict `json:"conflicts"`
	Differences []Difference         `json:"differences"`
}

// A Problem is one of an object's.
type Problem struct {
	Object registry.Ref `json:"object"`
	registry.Problem
}

// KindMeshConfig is the kind of the object that the mesh config's problems belong to.
const KindMeshConfig = "MeshConfig"

// Check implements [Inspector].
func (l Local) Check(context.Context) (Findings, error) {
	f := Findings{Problems: []Problem{}, Conflicts: append([]aggregate.Conflict{}, l.Mesh.Conflicts()...)}
	l.Mesh.Read(func(c *incr.Ctx, s *mesh.State) {
		for _, problem := range s.ConfigProblems {
			f.Problems = append(f.Problems, Problem{registry.Ref{Kind: KindMeshConfig, Name: "mesh"}, problem})
		}
		f.Differences = append([]Difference{}, mergerDifferences(c, s.Registry)...)
	})
	problems := l.Mesh.Problems()
	f.Problems = append(f.Problems, listProblems(problems, slices.SortedFunc(maps.Keys(problems), registry.Ref.Compare))...)

	for _, problem := range f.Problems {
		f.count(problem.Severity != registry.Warning)
		f.addDifference(problemDifference(problem))
	}
	for _, conflict := range f.Conflicts {
		f.count(!conflict.Partial)
		f.addDifference(conflictDifference(conflict))
	}
	slices.SortFunc(f.Differences, Difference.compare)
	f.Differences = slices.Compact(f.Differences)
	return f, nil
}

func (f *Findings) count(isError bool) {
	if isError {
		f.Errors++
	} else {
		f.Warnings++
	}
}

func (f *Findings) addDifference(d Difference) {
	if d.Istiod != "" {
		f.Differences = append(f.Differences, d)
	}
}

func (l Local) problemsOf(refs []registry.Ref) []Problem {
	return listProblems(l.Mesh.Problems(), refs)
}

func listProblems(all map[registry.Ref][]registry.Problem, refs []registry.Ref) (listed []Problem) {
	for _, ref := range refs {
		for _, problem := range all[ref] {
			listed = append(listed, Problem{ref, problem})
		}
	}
	return listed
}
