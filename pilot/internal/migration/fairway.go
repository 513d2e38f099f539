package migration

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

// A fairway is an installed revision, or the one that the chart would install with no values.
type fairway struct {
	process
	namespace string
	revision  string // empty for none
	tags      []string
	hooks     hooks
	mesh      tree // nil if it could not be read
}

func (f *fairway) installed() bool { return f.deployment != nil }

func (f *fairway) name() string { return cmp.Or(f.revision, defaultRevision) }

func (f *fairway) answers(name string) bool { return name == f.name() || slices.Contains(f.tags, name) }

func (c *Cluster) fairwayAnswers(name string) bool {
	return slices.ContainsFunc(c.fairways, func(f *fairway) bool { return f.answers(name) })
}

func (f *fairway) domain() string { return cmp.Or(f.flags["domain"], defaultDomain) }

func (f *fairway) defaults() *meshconfig.Config { return meshconfig.Default(f.namespace, f.domain()) }

// which continues a sentence that starts with "Fairway".
func (f *fairway) which() string {
	switch {
	case !f.installed():
		return "would have "
	case f.revision == "":
		return "has "
	}
	return "revision " + f.revision + " has "
}

func (r *reader) findFairways(ctx context.Context) {
	for d := range r.deployments {
		p, found := discoveryProcess(&r.deployments[d])
		if !found || p.deployment.Labels[partOfLabel] != "fairway" {
			continue
		}
		f := &fairway{
			process: p, namespace: p.deployment.Namespace, revision: p.flags["revision"],
			tags: strings.FieldsFunc(p.flags["revisionTags"], func(r rune) bool { return r == ',' }),
		}
		for _, c := range r.injectors {
			if c.Labels[partOfLabel] == "fairway" && cmp.Or(c.Labels[revisionLabel], defaultRevision) == f.name() {
				f.hooks = append(f.hooks, hooksOf(&c)...)
			}
		}
		var err error
		if f.mesh, err = r.fairwayMesh(ctx, f); err != nil {
			r.gap("The mesh config of Deployment "+f.namespace+"/"+p.deployment.Name, err)
		}
		r.fairways = append(r.fairways, f)
	}
}

func (r *reader) fairwayMesh(ctx context.Context, f *fairway) (tree, error) {
	if f.flags["meshConfig"] == "" {
		return tree{}, nil
	}
	name, key, err := f.mounted(f.flags["meshConfig"])
	if err != nil {
		return nil, err
	}
	stored, err := r.configMap(ctx, f.namespace, name)
	if err != nil {
		return nil, err
	}
	text := []byte(stored.Data[key])
	if _, err := meshconfig.Parse("ConfigMap "+name, text, f.defaults()); err != nil {
		return nil, err
	}
	mesh, _, err := parseMesh(text)
	return mesh, err
}
