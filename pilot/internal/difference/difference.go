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
	// Security marks what may change who can reach what, or how well that is protected.
	Security bool   `json:"security,omitempty"`
	Remedy   string `json:"remedy,omitempty"`
	// Carried marks what the values or the steps of `fairway migrate` settle.
	Carried bool `json:"carried,omitempty"`

	securityByKind bool // it concerns security where its object does
	// find may return places where the row turns out to change nothing, but must leave none out.
	find finder
}

// A RowKey is equal for rows that read the same.
type RowKey struct {
	id, when, istiod, fairway string
	security                  bool
}

// Key returns the row's key.
func (r Row) Key() RowKey { return RowKey{r.ID, r.Case, r.Istiod, r.Fairway, r.Security} }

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

// In returns the differences that touch a mesh, security first and then in the order of the table. It reads all of the mesh.
func In(m *Mesh) []Difference {
	found := []Difference{}
	for _, row := range Table {
		places := row.find(m)
		slices.SortFunc(places, func(a, b Place) int { return cmp.Or(a.Object.Compare(b.Object), cmp.Compare(a.Hostname, b.Hostname)) })
		for _, place := range slices.Compact(places) {
			d := Difference{place, row}
			d.Security = row.Security || row.securityByKind && slices.Contains(securityKinds, place.Object.Kind)
			found = append(found, d)
		}
	}
	SecurityFirst(found)
	return found
}

// securityKinds are the policies, and the extensions with which people write their own.
var securityKinds = []string{
	"AuthorizationPolicy", "PeerAuthentication", "RequestAuthentication", "BackendTLSPolicy", "EnvoyFilter", "WasmPlugin", "TrafficExtension",
}

// SecurityFirst sorts differences, and otherwise keeps their order.
func SecurityFirst(all []Difference) {
	slices.SortStableFunc(all, func(a, b Difference) int {
		switch {
		case a.Security == b.Security:
			return 0
		case a.Security:
			return -1
		}
		return 1
	})
}
