package merger

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

// A Conflict records that a definition lost a hostname, or a part of what it declared for one.
type Conflict struct {
	Hostname string       `json:"hostname"`
	Winner   registry.Ref `json:"winner"`
	Loser    registry.Ref `json:"loser"`
	Rule     Rule         `json:"rule"`
	// Partial is set when the loser still serves the hostname: to some clients, or without one address or port.
	Partial bool   `json:"partial,omitempty"`
	Reason  string `json:"reason"`
	Remedy  string `json:"remedy"`
}

// String returns the conflict as one line.
func (c Conflict) String() string {
	return fmt.Sprintf("%s: %s loses to %s: %s; %s", c.Hostname, c.Loser, c.Winner, c.Reason, c.Remedy)
}

// Compare orders conflicts by hostname, loser, rule, winner and reason.
func (c Conflict) Compare(other Conflict) int {
	return cmp.Or(cmp.Compare(c.Hostname, other.Hostname), c.Loser.Compare(other.Loser),
		cmp.Compare(c.Rule, other.Rule), c.Winner.Compare(other.Winner), cmp.Compare(c.Reason, other.Reason))
}

// A Rule names the part of the precedence rule that decided a conflict.
type Rule string

// The rules.
const (
	RuleKubernetes        Rule = "kubernetes-first"
	RuleClusterFirst      Rule = "cluster-before-file"
	RuleReservedName      Rule = "reserved-name"
	RuleReservedAddress   Rule = "reserved-address"
	RuleOldestNamespace   Rule = "oldest-namespace"
	RuleCannotMerge       Rule = "cannot-merge"
	RuleRegistryOrder     Rule = "registry-order"
	RulePortClash         Rule = "port-clash"
	RuleAddressTaken      Rule = "address-taken"
	RuleProtocolDetection Rule = "protocol-detection"
)

// DecidesOwner reports whether the rule can cost a definition its hostname, and not just a part of it.
func (r Rule) DecidesOwner() bool {
	return r != RuleReservedAddress && r != RulePortClash && r != RuleAddressTaken && r != RuleProtocolDetection
}

// Contested returns the hostnames that could be in conflict: all but those of a lone Service in a cluster.
func (r *Registry) Contested(c *incr.Ctx) (hostnames pmap.Map[bool]) {
	for _, declared := range r.contested.Get(c, struct{}{}).All() {
		hostnames = hostnames.With(declared.Hostname, true)
	}
	return hostnames
}

// Conflicts returns every conflict, by the string form of its loser's [Declaration].
func (r *Registry) Conflicts(c *incr.Ctx) pmap.Map[[]Conflict] { return r.conflicts.Get(c, struct{}{}) }

// ConflictsOf returns those of one hostname, sorted.
func (r *Registry) ConflictsOf(c *incr.Ctx, hostname string) (found []Conflict) {
	all := r.Conflicts(c)
	for _, d := range r.Definitions(c, hostname) {
		conflicts, _ := all.Get(Declaration{d.Ref.Namespace, hostname}.String())
		found = append(found, conflicts...)
	}
	slices.SortFunc(found, Conflict.Compare)
	return slices.Compact(found)
}

func (r *Registry) newConflictFold(g *incr.Graph) *incr.Fold[struct{}, Declaration, []Conflict, pmap.Map[[]Conflict]] {
	return incr.NewFold(g, incr.FoldSpec[struct{}, Declaration, []Conflict, pmap.Map[[]Conflict]]{
		Items: func(c *incr.Ctx, all struct{}) []pmap.Map[Declaration] {
			return []pmap.Map[Declaration]{r.contested.Get(c, all)}
		},
		Map: func(c *incr.Ctx, _ struct{}, _ string, declared Declaration) []Conflict {
			return r.findConflicts(c, declared)
		},
		Equal:   slices.Equal[[]Conflict],
		Reducer: incr.Collect[struct{}, Conflict],
	})
}

func explainLoss(hostname string, winner, loser *Definition) Conflict {
	switch {
	case loser.Class == registry.ClassKubernetes:
		return Conflict{
			Rule: RuleKubernetes, Reason: "the first cluster's copy of a Service decides where it is exported",
			Remedy: "give it the same exportTo in every cluster",
		}
	case loser.Kubernetes():
		return Conflict{
			Rule: RuleClusterFirst, Reason: "a Service of a cluster outranks one in a file",
			Remedy: "rename the Service in the file, or remove it",
		}
	case winner.Kubernetes() && slices.Contains(winner.Hostnames, hostname):
		return Conflict{
			Rule: RuleKubernetes, Reason: "a Kubernetes Service owns its hostname",
			Remedy: "use another hostname, or add endpoints to the Service with a WorkloadEntry that it selects",
		}
	case winner.Kubernetes():
		return reservedName("the name is a short name, a pod's name or an address of that Service")
	case loser.Class == registry.ClassOther:
		return Conflict{
			Rule: RuleRegistryOrder, Reason: "ServiceEntries come first, then other registries in their configured order",
			Remedy: "rename or remove one of the two",
		}
	case winner.Ref.Namespace != loser.Ref.Namespace:
		return Conflict{
			Rule:   RuleOldestNamespace,
			Reason: "a client takes its own namespace's ServiceEntries, or else those of the namespace with the oldest",
			Remedy: `limit each entry to its own clients with exportTo, such as ["."], or remove one`,
		}
	}
	return Conflict{
		Rule: RuleCannotMerge, Reason: "its resolution or location differs from that of the older ServiceEntry",
		Remedy: "give both the same resolution and location, or join them into one",
	}
}

func reservedName(reason string) Conflict {
	return Conflict{Rule: RuleReservedName, Reason: reason, Remedy: "use a hostname that no Kubernetes Service answers to"}
}
