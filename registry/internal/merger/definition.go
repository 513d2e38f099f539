package merger

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/incr"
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
}

// Kubernetes reports whether it is a Kubernetes Service, from a cluster or from a file.
func (d *Definition) Kubernetes() bool { return d.Class >= registry.ClassFile }

// Headless reports whether it is a Kubernetes Service whose name stands for its pods' addresses.
func (d *Definition) Headless() bool { return d.Kubernetes() && d.Resolution == registry.ResolveNone }

// Exported returns who may see the definition, with the mesh's default applied.
func (d *Definition) Exported() registry.ExportTo { return d.exportTo }

func (d *Definition) reaches(namespace string) bool {
	return d.exportTo.Reaches(d.Ref.Namespace, namespace)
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
		d.order = slices.Index(r.options.SourceOrder, ref.Source)
	case d.Class == registry.ClassKubernetes && ref.Source != r.options.LocalCluster:
		d.order = 1
	}
	if len(d.exportTo) == 0 && d.Class != registry.ClassOther {
		d.exportTo = r.options.DefaultExportTo
	}
	return d
}

// definitionKeys are the index keys under which a definition is filed.
type definitionKeys struct {
	hostnames []string
	selector  []place
	addresses []netip.Addr
	ports     []uint16
	endpoints []place
	private   []struct{}
}

func (d *Definition) keys() (keys definitionKeys) {
	if d == nil {
		return keys
	}
	keys.hostnames = d.Hostnames
	if len(d.Selector) > 0 {
		keys.selector = []place{{namespace: d.Ref.Namespace, name: firstLabel(d.Selector)}}
	}
	for _, prefix := range d.Addresses {
		if prefix.IsSingleIP() {
			keys.addresses = append(keys.addresses, prefix.Addr())
		}
	}
	if d.Kubernetes() && !d.exportTo.Public() {
		keys.private = []struct{}{{}}
	}
	for _, port := range d.Ports {
		keys.ports = append(keys.ports, port.Number)
	}
	for _, endpoint := range d.Endpoints {
		keys.endpoints = append(keys.endpoints, place{namespace: d.Ref.Namespace, name: endpoint.Address})
	}
	return keys
}

// firstLabel returns one label that every workload matching the selector has.
func firstLabel(selector registry.Labels) string {
	key := slices.Min(slices.Collect(maps.Keys(selector)))
	return labelTag(key, selector[key])
}

func (r *Registry) putDefinition(ref registry.Ref, service *registry.Service) {
	old := r.definitions[ref]
	if old == nil && service == nil {
		return
	}
	var d *Definition
	var id, hostnames string
	if service == nil {
		id = old.id
		delete(r.definitions, ref)
	} else {
		d = r.newDefinition(ref, service)
		id, hostnames = d.id, strings.Join(d.Hostnames, ",")
		r.definitions[ref] = d
	}
	from, to := old.keys(), d.keys()
	r.byHostname.Move(id, d, from.hostnames, to.hostnames)
	r.bySelector.Move(id, d, from.selector, to.selector)
	r.byAddress.Move(id, d, from.addresses, to.addresses)
	r.byPort.Move(id, d, from.ports, to.ports)
	r.private.Move(id, d, from.private, to.private)
	r.hostsAt.Move(id, hostnames, from.endpoints, to.endpoints)
	for _, hostname := range slices.Concat(from.hostnames, to.hostnames) {
		r.listHostname(hostname, ref.Namespace)
	}
}

// listHostname brings the sets of hostnames in line with the definitions of one.
func (r *Registry) listHostname(hostname, namespace string) {
	definitions := r.byHostname.Peek(hostname)
	inNamespace, contested := false, definitions.Len() > 1
	for _, d := range definitions.All() {
		inNamespace = inNamespace || d.Ref.Namespace == namespace
		contested = contested || d.Class != registry.ClassKubernetes
	}
	r.hostnames.Put(namespace, hostname, inNamespace)
	r.hostnames.Put(AllNamespaces, hostname, definitions.Len() > 0)
	r.contested.Put(struct{}{}, hostname, contested)
}

// ranked returns the definitions of a group that are part of the mesh, the best first.
func (r *Registry) ranked(c *incr.Ctx, group pmap.Map[*Definition]) []*Definition {
	var definitions []*Definition
	for _, d := range group.All() {
		if d.Class == registry.ClassOther || r.Selected(c, d.Ref) {
			definitions = append(definitions, d)
		}
	}
	slices.SortFunc(definitions, (*Definition).Compare)
	return definitions
}
