package difference

import (
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/registry/files"
)

func everyMesh(*Mesh) []Place { return []Place{{}} }

// problems finds the objects that have a problem of some severity. istiod reads no files of objects.
func problems(severity registry.Severity) finder {
	return func(m *Mesh) (places []Place) {
		for ref, all := range m.Problems {
			if ref.Kind != files.KindFile && slices.ContainsFunc(all, func(p registry.Problem) bool { return p.Severity == severity }) {
				places = append(places, Place{Object: ref})
			}
		}
		return places
	}
}

// conflicts finds the losers of some conflicts.
func conflicts(touched func(aggregate.Conflict) bool) finder {
	return func(m *Mesh) (places []Place) {
		for _, c := range m.Conflicts {
			if touched(c) {
				places = append(places, Place{c.Loser, c.Hostname})
			}
		}
		return places
	}
}

// entryLosesBy picks the conflicts that a ServiceEntry loses under one of some rules.
func entryLosesBy(rules ...aggregate.Rule) func(aggregate.Conflict) bool {
	return func(c aggregate.Conflict) bool {
		return c.Loser.Kind == registry.KindServiceEntry && slices.Contains(rules, c.Rule)
	}
}

// A host is one hostname of a Service or a ServiceEntry.
type host struct {
	*aggregate.Definition
	name string
}

func (h host) hasPort(test func(registry.Port) bool) bool { return slices.ContainsFunc(h.Ports, test) }

func (h host) speaks(protocols ...registry.Protocol) bool {
	return h.hasPort(func(p registry.Port) bool { return slices.Contains(protocols, p.Protocol) })
}

// hosts yields every hostname of a Service or a ServiceEntry.
func (m *Mesh) hosts(yield func(host) bool) {
	for name := range m.Registry.Hostnames(m.Ctx, aggregate.AllNamespaces).All() {
		for _, d := range m.Registry.Definitions(m.Ctx, name) {
			if d.Class != registry.ClassOther && !yield(host{d, name}) {
				return
			}
		}
	}
}

// hosts finds some hostnames of Services and ServiceEntries.
func hosts(touched func(*Mesh, host) bool) finder {
	return func(m *Mesh) (places []Place) {
		for h := range m.hosts {
			if touched(m, h) {
				places = append(places, Place{h.Ref, h.name})
			}
		}
		return places
	}
}

// objects finds some config objects of one kind.
func objects[S any](touched func(*Mesh, *configstore.Object[S]) bool) finder {
	return func(m *Mesh) (places []Place) {
		for _, o := range configstore.All[S](m.Ctx, m.Store).All() {
			if m.Registry.Selected(m.Ctx, o.Ref) && touched(m, o) {
				places = append(places, Place{Object: o.Ref})
			}
		}
		return places
	}
}

// sharing finds the hosts that have a key in common with another.
func sharing[K comparable](keys func(host) []K) finder {
	return func(m *Mesh) []Place {
		byKey := map[K][]host{}
		for h := range m.hosts {
			for _, key := range keys(h) {
				byKey[key] = append(byKey[key], h)
			}
		}
		return hosts(func(_ *Mesh, h host) bool {
			return slices.ContainsFunc(keys(h), func(key K) bool {
				return slices.ContainsFunc(byKey[key], func(other host) bool { return other != h })
			})
		})(m)
	}
}

// objectsOf leaves out the hostnames, for a row that changes other hosts' traffic too.
func objectsOf(find finder) finder {
	return func(m *Mesh) []Place {
		places := find(m)
		for i := range places {
			places[i].Hostname = ""
		}
		return places
	}
}

// either finds what any of some finders does.
func either(finders ...finder) finder {
	return func(m *Mesh) (places []Place) {
		for _, find := range finders {
			places = append(places, find(m)...)
		}
		return places
	}
}
