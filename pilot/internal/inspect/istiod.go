package inspect

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/registry/files"
)

// A Difference is a place where moving from istiod to Fairway changes what proxies are sent.
type Difference struct {
	Object   registry.Ref `json:"object"`
	Hostname string       `json:"hostname,omitempty"`
	Istiod   string       `json:"istiod"`
	Fairway  string       `json:"fairway"`
}

func (d Difference) compare(other Difference) int {
	return cmp.Or(d.Object.Compare(other.Object), cmp.Compare(d.Hostname, other.Hostname), cmp.Compare(d.Istiod, other.Istiod))
}

// The next two leave Istiod empty where the two control planes agree.

func problemDifference(p Problem) Difference {
	d := Difference{Object: p.Object}
	switch {
	case p.Object.Kind == files.KindFile:
	case p.Severity == registry.Unsupported && (p.Field == "" || p.Field == "kind"):
		d.Istiod, d.Fairway = "acts on it", "does not: "+p.Reason
	case p.Severity == registry.Unsupported:
		d.Istiod, d.Fairway = "may act on "+p.Field, "does not: "+p.Reason
	case p.Severity == registry.Invalid:
		d.Istiod, d.Fairway = "does not validate what it reads, and serves what it can of it", "leaves it out, and a security policy fails closed"
	}
	return d
}

func conflictDifference(c aggregate.Conflict) Difference {
	d := Difference{Object: c.Loser, Hostname: c.Hostname, Fairway: "takes nothing from it for this hostname"}
	switch {
	case c.Loser.Kind != registry.KindServiceEntry && c.Rule != aggregate.RulePortClash: // istiod has no such source
	case c.Rule == aggregate.RuleKubernetes && c.Winner.Namespace == c.Loser.Namespace:
		d.Istiod = "adds its endpoints and identities to the Service's, on ports of the same name"
	case c.Rule == aggregate.RuleKubernetes:
		d.Istiod = "gives it the hostname for clients in " + c.Loser.Namespace + ", and for any that do not see the Service"
	case c.Rule == aggregate.RuleReservedName:
		d.Istiod, d.Fairway = "lets it take traffic sent to a name of "+c.Winner.String(), "keeps that name for the Service"
	case c.Rule == aggregate.RuleReservedAddress:
		d.Istiod, d.Fairway = "lets it take traffic sent to the ClusterIP of "+c.Winner.String(), "keeps that address for the Service"
	case c.Rule == aggregate.RuleCannotMerge:
		d.Istiod = "adds its endpoints to those of " + c.Winner.String()
	case c.Rule == aggregate.RulePortClash && c.Loser.Kind == registry.KindService:
		d.Istiod, d.Fairway = "serves only the first cluster's ports, and matches endpoints by port name", "serves every cluster's ports, by number"
	}
	return d
}

// mergerDifferences finds the ServiceEntries that merge without conflict, but not as istiod merges them.
func mergerDifferences(c *incr.Ctx, services *aggregate.Registry) (found []Difference) {
	for hostname := range services.Contested(c).All() {
		definitions := services.Definitions(c, hostname)
		for i, d := range definitions {
			lead := definitions[slices.IndexFunc(definitions, func(other *aggregate.Definition) bool { return other.Ref.Namespace == d.Ref.Namespace })]
			if i == 0 || lead == d || lead.Class != registry.ClassEntry || !d.MergesInto(lead) || slices.Equal(d.Ports, lead.Ports) {
				continue
			}
			difference := Difference{Object: d.Ref, Hostname: hostname, Fairway: "serves its ports, each with only the endpoints of the entries that list its number"}
			switch {
			case !maps.Equal(d.Selector, lead.Selector) || !slices.Equal(d.ExportTo, lead.ExportTo):
				difference.Istiod = "serves only the ports of " + lead.Ref.String()
			case sharesPortName(d, lead):
				difference.Istiod = "pools its endpoints with those of " + lead.Ref.String() + " by port name"
			default:
				continue
			}
			found = append(found, difference)
		}
	}
	return found
}

func sharesPortName(a, b *aggregate.Definition) bool {
	return slices.ContainsFunc(a.Ports, func(p registry.Port) bool {
		return slices.ContainsFunc(b.Ports, func(q registry.Port) bool { return (p.Name == q.Name) != (p.Number == q.Number) })
	})
}
