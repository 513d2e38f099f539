// Package difference holds the one table of what Fairway serves otherwise than istiod on purpose,
// and finds the objects of a mesh that each row touches.
//
// `fairway check` prints what is found, docs/istiod.md is written from the table, and the comparison
// with a real istiod in test/e2e/istiod accepts only the differences that check has reported.
package difference

import (
	"cmp"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Row is one intended difference. Its texts are Markdown, and Istiod and Fairway continue a
// sentence that starts with that name.
type Row struct {
	ID      string `json:"id"`
	Case    string `json:"case"`
	Istiod  string `json:"istiod"`
	Fairway string `json:"fairway"`

	// find may return places where the row turns out to change nothing, but must leave none out.
	find finder
}

// A Place is what a row touches. The zero Place is the whole mesh.
type Place struct {
	Object   registry.Ref `json:"object"`
	Hostname string       `json:"hostname,omitempty"`
}

// A Difference is a place where moving from istiod to Fairway changes what proxies do.
type Difference struct {
	Place
	Row
}

// A Mesh is what rows are looked for in. It is for use within one query of the graph.
type Mesh struct {
	view.Inputs
	Ctx       *incr.Ctx
	Problems  map[registry.Ref][]registry.Problem
	Conflicts []aggregate.Conflict
}

type finder func(*Mesh) []Place

// In returns the differences that touch a mesh, in the order of the table. It reads all of the mesh.
func In(m *Mesh) []Difference {
	found := []Difference{}
	for _, row := range Table {
		places := row.find(m)
		slices.SortFunc(places, func(a, b Place) int { return cmp.Or(a.Object.Compare(b.Object), cmp.Compare(a.Hostname, b.Hostname)) })
		for _, place := range slices.Compact(places) {
			found = append(found, Difference{place, row})
		}
	}
	return found
}
