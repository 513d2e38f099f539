package merger

import (
	"cmp"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/incr/selector"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

// A Definition is one object's claim to its hostnames, whether or not it wins them.
type Definition struct {
	Ref registry.Ref
	*registry.Service

	id       string
	exportTo registry.ExportTo // with the mesh's default applied
	order    int               // its source's place among those of its class

	public   bool
	audience []string // sorted: the namespaces that it reaches, unless it is public
	selector selector.Path
}

// Kubernetes reports whether it is a Kubernetes Service, from a cluster or from a file.
func (d *Definition) Kubernetes() bool { return d.Class >= registry.ClassFile }

// Headless reports whether it is a Kubernetes Service whose name stands for its pods' addresses.
func (d *Definition) Headless() bool { return d.Kubernetes() && d.Resolution == registry.ResolveNone }

// Exported returns who may see the definition, with the mesh's default applied.
func (d *Definition) Exported() registry.ExportTo { return d.exportTo }

func (d *Definition) reaches(namespace string) bool {
	_, listed := slices.BinarySearch(d.audience, namespace)
	return d.public || listed
}

// Compare orders definitions by precedence, the best first.
func (d *Definition) Compare(other *Definition) int {
	if by := cmp.Or(cmp.Compare(other.Class, d.Class), cmp.Compare(d.order, other.order)); by != 0 {
		return by
	}
	if d.Class == registry.ClassEntry {
		return cmp.Or(d.Created.Compare(other.Created), d.Ref.Compare(other.Ref))
	}
	return cmp.Or(cmp.Compare(d.Ref.Source, other.Ref.Source), d.Ref.Compare(other.Ref))
}

// Names returns the names by which a client knows one of the definition's hostnames.
// Only a Kubernetes Service has short ones, and the shortest only in its own namespace.
func (d *Definition) Names(hostname string, sameNamespace bool) []string {
	if !d.Kubernetes() {
		return []string{hostname}
	}
	short := d.Ref.Name + "." + d.Ref.Namespace
	names := []string{hostname, hostname + ".", short + ".svc", short}
	if sameNamespace {
		names = append(names, d.Ref.Name)
	}
	return names
}

func (r *Registry) newDefinition(ref registry.Ref, service *registry.Service) *Definition {
	d := &Definition{Ref: ref, Service: service, id: objectID(ref), exportTo: service.ExportTo}
	switch {
	case d.Class == registry.ClassOther:
		if d.order = slices.Index(r.options.SourceOrder, ref.Source); d.order < 0 {
			d.order = len(r.options.SourceOrder)
		}
	case d.Class == registry.ClassKubernetes && ref.Source != r.options.LocalCluster:
		d.order = 1
	}
	if len(d.exportTo) == 0 && d.Class != registry.ClassOther {
		d.exportTo = r.options.DefaultExportTo
	}
	d.public, d.selector = d.exportTo.Public(), selector.PathOf(d.Selector)
	if !d.public && !slices.Contains(d.exportTo, "~") {
		d.audience = slices.Clone(d.exportTo)
		for i, namespace := range d.audience {
			if namespace == "." {
				d.audience[i] = ref.Namespace
			}
		}
		d.audience = sortedSet(d.audience)
	}
	return d
}

// inMesh reports whether a definition is within the discovery selectors, which apply only to Kubernetes objects.
func (r *Registry) inMesh(c *incr.Ctx, d *Definition) bool {
	return d.Class == registry.ClassOther || r.Selected(c, d.Ref)
}

// ranked returns the definitions of some groups that are part of the mesh, the best first.
func (r *Registry) ranked(c *incr.Ctx, groups ...pmap.Map[*Definition]) []*Definition {
	var definitions []*Definition
	for _, group := range groups {
		for _, d := range group.All() {
			if r.inMesh(c, d) {
				definitions = append(definitions, d)
			}
		}
	}
	slices.SortFunc(definitions, (*Definition).Compare)
	return definitions
}

func sortedSet(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

// distinct removes the repeats from a list, in place, and keeps its order.
func distinct[T comparable](list []T) []T {
	if len(list) < 2 {
		return list
	}
	seen := make(map[T]bool, len(list))
	return slices.DeleteFunc(list, func(item T) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}
