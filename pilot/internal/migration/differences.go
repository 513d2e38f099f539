package migration

import (
	"cmp"
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
)

// A Target says which Fairway to compare with istiod: the installed ones, or else one with no values.
type Target struct {
	Namespace string // of one that is not installed
	Revision  string // of the only installed one to compare; empty for all
	Domain    string // to assume in place of theirs; it may be empty
	// MeshConfig is a valid file's content, to assume in place of theirs. It may be nil.
	MeshConfig []byte
	MeshFile   string // its name
}

func (c *Cluster) targets(t Target) (all []*fairway) {
	for _, f := range c.fairways {
		if t.Revision == "" || f.answers(t.Revision) {
			all = append(all, new(*f))
		}
	}
	if len(all) == 0 {
		f := &fairway{namespace: t.Namespace, revision: t.Revision, mesh: tree{}}
		if len(c.istiods) > 0 && !slices.Contains(c.istiodNamespaces(), t.Namespace) {
			f.namespace = c.istiods[0].Namespace // where the steps would put it
		}
		all = append(all, f)
	}
	if t.MeshConfig != nil {
		for _, f := range all {
			f.mesh, _, _ = parseMesh(t.MeshConfig)
		}
	}
	return all
}

// MeshSettings returns the mesh config and the DNS domain under which to judge the cluster's objects: those
// of an installed Fairway, or else those that it would be given from istiod.
func (c *Cluster) MeshSettings(t Target, limits meshconfig.Limits) (*meshconfig.Config, string, error) {
	f := c.targets(t)[0]
	values, domain := f.mesh, f.domain()
	if i := c.mainIstiod(); i != nil && !f.installed() {
		domain = i.domain()
		if i.mesh != nil {
			values = i.mesh.values
		}
	}
	domain = cmp.Or(t.Domain, domain)
	defaults := meshconfig.Default(f.namespace, domain).WithLimits(limits)
	if t.MeshConfig != nil {
		config, err := meshconfig.Parse(t.MeshFile, t.MeshConfig, defaults)
		return config, domain, err
	}
	if len(values) == 0 {
		return defaults, domain, nil
	}
	config, err := meshconfig.Parse("mesh", encode(values), defaults)
	if err != nil {
		return nil, "", err
	}
	for i := range config.Problems {
		config.Problems[i].Position = "" // of a text that nobody wrote
	}
	return config, domain, nil
}

// mainIstiod returns the one that answers to "default", or else the first, or nil.
func (c *Cluster) mainIstiod() *istiod {
	if len(c.istiods) == 0 {
		return nil
	}
	return c.istiods[max(0, slices.IndexFunc(c.istiods, func(i *istiod) bool { return i.answers(defaultRevision) }))]
}

// A finder collects differences.
type finder struct {
	*Cluster
	rows   []difference.Row // in the order in which they were found
	places map[difference.RowKey][]registry.Ref
}

// add notes a row, unless it has no place.
func (f *finder) add(row difference.Row, places ...registry.Ref) {
	if len(places) == 0 {
		return
	}
	key := row.Key()
	if f.places[key] == nil {
		f.rows = append(f.rows, row)
	}
	f.places[key] = append(f.places[key], places...)
}

// Differences returns what would behave otherwise because of how istiod is set up, security first.
func (c *Cluster) Differences(t Target) []difference.Difference {
	return c.differences(c.istiods, c.targets(t))
}

func (c *Cluster) differences(istiods []*istiod, targets []*fairway) (found []difference.Difference) {
	f := &finder{Cluster: c, places: map[difference.RowKey][]registry.Ref{}}
	for _, i := range istiods {
		for _, target := range targets {
			if i.mesh != nil && target.mesh != nil {
				f.meshSettings(i, target)
			}
			f.flagSettings(i, target)
		}
		if i.mesh != nil {
			f.lostMeshSettings(i)
			f.servedIngresses(i.mesh)
		}
		f.environment(i)
		f.unlabelledNamespaces(i)
		if i.injector != nil {
			f.injectorSettings(i.injector)
		}
	}
	f.injection()
	f.proxies()
	f.ambient()
	f.configObjects(targets)
	f.gateways()

	for _, row := range f.rows {
		places := f.places[row.Key()]
		slices.SortFunc(places, registry.Ref.Compare)
		for _, place := range slices.Compact(places) {
			found = append(found, difference.Difference{Place: difference.Place{Object: place}, Row: row})
		}
	}
	difference.SecurityFirst(found)
	return found
}
