package revision

import (
	"cmp"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

// Owners says who writes each object. It is immutable. With the zero value, this control plane is alone.
type Owners struct {
	Self       Identity
	Installed  *Installed       // nil if that is not known
	Namespaces pmap.Map[string] // the label of those that have one
	IstiodRuns bool             // even if it has no webhook
}

// Follow calls changed, which must not block, now and whenever the owners change.
type Follow func(changed func(Owners)) (stop func())

// fairways includes this one, which starts before its webhook is there, or is run without.
func (o Owners) fairways() []Identity {
	all := cmp.Or(o.Installed, &Installed{}).Fairways
	if !slices.ContainsFunc(all, o.isSelf) {
		all = append(slices.Clip(all), o.Self)
	}
	return all
}

func (o Owners) istiods() []Identity { return cmp.Or(o.Installed, &Installed{}).Istiods }

func (o Owners) isSelf(id Identity) bool { return id.Name() == o.Self.Name() }

// answering returns the oldest that has a name. Two have it while a tag moves.
func answering(planes []Identity, name string) (Identity, bool) {
	i := slices.IndexFunc(planes, func(id Identity) bool { return id.Answers(name) })
	if i < 0 {
		return Identity{}, false
	}
	return planes[i], true
}

// Primary reports whether this is the Fairway that writes what no label gives to another: the one
// that answers to "default", or else the oldest. So a canary takes nothing over by being installed.
func (o Owners) Primary() bool {
	fairways := o.fairways()
	if holder, found := answering(fairways, Default); found {
		return o.isSelf(holder)
	}
	return o.isSelf(fairways[0])
}

// BesideIstiod reports whether an istiod may be writing too.
func (o Owners) BesideIstiod() bool { return o.IstiodRuns || len(o.istiods()) > 0 }

// A Claim is this control plane's part in an object.
type Claim int

const (
	// None leaves the object to another Fairway.
	None Claim = iota
	// ByDefault makes this the Fairway that writes it, though an istiod keeps its own part.
	ByDefault
	// ByLabel also takes it from any istiod.
	ByLabel
)

// Claim goes by an object's own label, which may be empty, or else by its namespace's.
func (o Owners) Claim(namespace, label string) Claim {
	if label == "" {
		label, _ = o.Namespaces.Get(namespace)
	}
	holder, named := answering(o.fairways(), label)
	_, disputed := answering(o.istiods(), label)
	switch {
	case named && !o.isSelf(holder), !named && !o.Primary():
		return None
	case named && !disputed:
		return ByLabel
	}
	return ByDefault
}

// A Reassignment says where objects may have changed hands.
type Reassignment struct {
	Everywhere bool
	Namespaces []string // unless everywhere
}

// ReassignedSince costs as much as the namespaces' labels have changed.
func (o Owners) ReassignedSince(before Owners) (r Reassignment) {
	sameSelf := o.isSelf(before.Self) && slices.Equal(o.Self.Tags, before.Self.Tags)
	if !sameSelf || o.IstiodRuns != before.IstiodRuns || !o.Installed.Equal(before.Installed) {
		return Reassignment{Everywhere: true}
	}
	for change := range pmap.Diff(before.Namespaces, o.Namespaces) {
		if o.Claim(change.Key, "") != before.Claim(change.Key, "") {
			r.Namespaces = append(r.Namespaces, change.Key)
		}
	}
	return r
}

// Answered reports whether any control plane that is known has a name.
func (o Owners) Answered(name string) bool {
	_, found := answering(slices.Concat(o.fairways(), o.istiods()), name)
	return found || o.Self.Answers(name)
}

// Inputs hold what [Owners] are made of, in an incremental graph.
type Inputs struct {
	self       Identity
	cluster    string
	installed  *incr.Table[struct{}, *Installed]
	namespaces incr.Index[struct{}, string]
	injectors  incr.Index[struct{}, string] // whom each namespace asks for sidecars
}

// NewInputs returns empty inputs for the control plane of a cluster.
func NewInputs(g *incr.Graph, self Identity, cluster string) *Inputs {
	return &Inputs{self, cluster, incr.NewTable[struct{}, *Installed](g), incr.NewIndex[struct{}, string](g), incr.NewIndex[struct{}, string](g)}
}

// Put takes in a record, and ignores those that are not for it.
func (in *Inputs) Put(ref registry.Ref, value registry.Value) {
	if installed, ok := value.(*Installed); ok {
		in.installed.Set(struct{}{}, installed)
	} else if ref.Kind == registry.KindNamespace && ref.Source == in.cluster {
		var labels registry.Labels
		if namespace, ok := value.(*registry.Namespace); ok {
			labels = namespace.Labels
		}
		in.namespaces.Put(struct{}{}, ref.Name, labels[Label])
		in.injectors.Put(struct{}{}, ref.Name, InjectorOf(labels))
	}
}

// Owners returns the present ones, but for IstiodRuns.
func (in *Inputs) Owners(c *incr.Ctx) Owners {
	return Owners{Self: in.self, Installed: in.installed.Get(c, struct{}{}), Namespaces: in.namespaces.Get(c, struct{}{})}
}

// Answered is [Owners.Answered], for a caller that must not depend on the namespaces.
func (in *Inputs) Answered(c *incr.Ctx, name string) bool {
	return Owners{Self: in.self, Installed: in.installed.Get(c, struct{}{})}.Answered(name)
}

// Known reports whether it is known which control planes are installed.
func (in *Inputs) Known(c *incr.Ctx) bool { return in.installed.Get(c, struct{}{}) != nil }

// A Stranded namespace asks for sidecars by a name that no control plane has. Its pods start all the same, outside the mesh.
type Stranded struct{ Namespace, Asks string }

// Stranded returns none unless it is [Inputs.Known] who is installed.
func (in *Inputs) Stranded(c *incr.Ctx) (all []Stranded) {
	if !in.Known(c) {
		return nil
	}
	for namespace, name := range in.injectors.Get(c, struct{}{}).All() {
		if !in.Answered(c, name) {
			all = append(all, Stranded{namespace, name})
		}
	}
	return all
}
