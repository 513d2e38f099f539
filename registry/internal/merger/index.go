package merger

import (
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/incr/selector"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

// This file keeps the indexes of definitions.

// A Declaration stands for one namespace's definitions of one hostname. Only these are ever merged.
type Declaration struct{ Namespace, Hostname string }

// String returns "namespace/hostname".
func (d Declaration) String() string { return d.Namespace + "/" + d.Hostname }

// Declarations returns all of them, by their string form. Some may be outside the discovery selectors.
func (r *Registry) Declarations(c *incr.Ctx) pmap.Map[Declaration] {
	return r.declarations.Get(c, struct{}{})
}

// DefinitionsIn returns those of a declaration, the best first.
func (r *Registry) DefinitionsIn(c *incr.Ctx, declared Declaration) []*Definition {
	definitions := r.narrowed(c, r.claims.Get(c, declared.Hostname), declared.Namespace).definitions
	return slices.DeleteFunc(slices.Clone(definitions), func(d *Definition) bool { return d.Ref.Namespace != declared.Namespace })
}

// EntriesNamed returns the ServiceEntries that have a name in any source, the best first.
func (r *Registry) EntriesNamed(c *incr.Ctx, namespace, name string) []*Definition {
	return r.ranked(c, r.entryByName.Get(c, place{namespace: namespace, name: name}))
}

// A declaredEndpoint is one that a definition lists itself.
type declaredEndpoint struct {
	definition *Definition
	*registry.Endpoint
}

// definitionKeys are the index keys under which a definition is filed.
type definitionKeys struct {
	selector []selector.Key
	tcpPorts []tcpPort

	// Of a Kubernetes Service.
	hostnames []string
	addresses []netip.Addr
	ports     []uint16
	private   []struct{}

	// Of an entry.
	declarations []Declaration
	exports      []export
}

func (d *Definition) keys() (keys definitionKeys) {
	if d == nil {
		return keys
	}
	if d.selector != "" {
		keys.selector = []selector.Key{{Namespace: d.Ref.Namespace, Path: d.selector}}
	}
	keys.tcpPorts = append(d.tcpKeys(), d.detectionKeys()...)
	if !d.Kubernetes() {
		for _, hostname := range d.Hostnames {
			keys.declarations = append(keys.declarations, Declaration{d.Ref.Namespace, hostname})
			for _, to := range d.exportedTo() {
				keys.exports = append(keys.exports, export{hostname, to})
			}
		}
		return keys
	}
	keys.hostnames = d.Hostnames
	for _, prefix := range d.Addresses {
		if prefix.IsSingleIP() {
			keys.addresses = append(keys.addresses, prefix.Addr())
		}
	}
	for _, port := range d.Ports {
		keys.ports = append(keys.ports, port.Number)
	}
	if !d.public {
		keys.private = []struct{}{{}}
	}
	return keys
}

// exportedTo returns the namespaces that the definition reaches, or just [AllNamespaces].
func (d *Definition) exportedTo() []string {
	if d.public {
		return []string{AllNamespaces}
	}
	return d.audience
}

func (r *Registry) putDefinition(ref registry.Ref, service *registry.Service) {
	old := r.definitions[ref]
	if old == nil && service == nil {
		return
	}
	var d *Definition
	var id string
	var hostnames []string
	if old != nil {
		id, hostnames = old.id, old.Hostnames
		delete(r.definitions, ref)
	}
	if service != nil {
		d = r.newDefinition(ref, service)
		id, hostnames = d.id, slices.Concat(hostnames, d.Hostnames)
		r.definitions[ref] = d
	}
	from, to := old.keys(), d.keys()
	r.bySelector.Move(id, d, from.selector, to.selector)
	r.byTCPPort.Move(id, d, from.tcpPorts, to.tcpPorts)
	r.byHostname.Move(id, d, from.hostnames, to.hostnames)
	r.byAddress.Move(id, d, from.addresses, to.addresses)
	r.byPort.Move(id, d, from.ports, to.ports)
	r.private.Move(id, d, from.private, to.private)
	r.entries.Move(id, d, from.declarations, to.declarations)
	r.byExport.Move(id, d, from.exports, to.exports)
	r.moveEndpoints(old, d)
	if ref.Kind == registry.KindServiceEntry {
		r.entryByName.Put(place{namespace: ref.Namespace, name: ref.Name}, id, d)
	}
	for _, hostname := range hostnames {
		r.listDeclaration(Declaration{ref.Namespace, hostname})
	}
}

// moveEndpoints replaces the endpoints that a definition lists. Either version may be nil.
func (r *Registry) moveEndpoints(old, current *Definition) {
	if old != nil {
		for _, e := range old.Endpoints {
			r.byEndpoint.Put(place{namespace: old.Ref.Namespace, name: e.Address}, old.id, declaredEndpoint{})
		}
	}
	if current != nil {
		for i, e := range slices.Backward(current.Endpoints) { // so that the first with an address stays
			r.byEndpoint.Put(place{namespace: current.Ref.Namespace, name: e.Address}, current.id, declaredEndpoint{current, &current.Endpoints[i]})
		}
	}
}

// listDeclaration brings the sets of hostnames and declarations in line with the definitions of one.
func (r *Registry) listDeclaration(declared Declaration) {
	hostname, services := declared.Hostname, r.byHostname.Peek(declared.Hostname)
	hasEntries := r.entries.Peek(declared).Len() > 0
	r.declaring.Put(hostname, declared.Namespace, hasEntries)
	namespaces := r.declaring.Peek(hostname).Len()
	r.crowded.Set(hostname, namespaces > r.fewNamespaces)

	exists, contested := hasEntries, hasEntries
	for _, d := range services.All() {
		// A Service loses only to another copy of itself, unless it is from a file.
		mayLose := services.Len() > 1 || d.Class != registry.ClassKubernetes
		if d.Ref.Namespace == declared.Namespace {
			exists, contested = true, contested || mayLose
		} else if mayLose {
			other := Declaration{d.Ref.Namespace, hostname}
			r.contested.Put(struct{}{}, other.String(), other)
		}
	}
	id := declared.String()
	r.declarations.Put(struct{}{}, id, declared.only(exists))
	r.contested.Put(struct{}{}, id, declared.only(contested))
	r.hostnames.Put(declared.Namespace, hostname, exists)
	r.hostnames.Put(AllNamespaces, hostname, services.Len()+namespaces > 0)
}

// only returns the declaration if keep is set, and else the zero value, which removes it from an index.
func (d Declaration) only(keep bool) Declaration {
	if keep {
		return d
	}
	return Declaration{}
}
