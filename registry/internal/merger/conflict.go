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
	RuleKubernetes      Rule = "kubernetes-first"
	RuleClusterFirst    Rule = "cluster-before-file"
	RuleReservedName    Rule = "reserved-name"
	RuleReservedAddress Rule = "reserved-address"
	RuleOldestNamespace Rule = "oldest-namespace"
	RuleCannotMerge     Rule = "cannot-merge"
	RuleRegistryOrder   Rule = "registry-order"
	RulePortClash       Rule = "port-clash"
	RuleAddressTaken    Rule = "address-taken"
)

// DecidesOwner reports whether the rule can cost a definition its hostname, and not just a part of it.
func (r Rule) DecidesOwner() bool {
	return r != RuleReservedAddress && r != RulePortClash && r != RuleAddressTaken
}

// Contested returns the hostnames that could be in conflict: all but those of a lone Service in a cluster.
func (r *Registry) Contested(c *incr.Ctx) pmap.Map[bool] { return r.contested.Get(c, struct{}{}) }

// Conflicts returns every conflict, by hostname.
func (r *Registry) Conflicts(c *incr.Ctx) pmap.Map[[]Conflict] { return r.conflicts.Get(c, struct{}{}) }

func (r *Registry) newConflictFold(g *incr.Graph) *incr.Fold[struct{}, bool, []Conflict, pmap.Map[[]Conflict]] {
	return incr.NewFold(g, incr.FoldSpec[struct{}, bool, []Conflict, pmap.Map[[]Conflict]]{
		Items: func(c *incr.Ctx, _ struct{}) []pmap.Map[bool] { return []pmap.Map[bool]{r.Contested(c)} },
		Map: func(c *incr.Ctx, _ struct{}, hostname string, _ bool) []Conflict {
			return r.judge(c, hostname)
		},
		Equal:   slices.Equal[[]Conflict],
		Reducer: incr.Collect[struct{}, Conflict],
	})
}

// audiences returns one namespace for each way that clients can see the definitions differently:
// the empty name for any that they do not mention, and then each that they do.
func (all claims) audiences() []string {
	namespaces := []string{""}
	for _, d := range append(slices.Clip(all.definitions), all.holder) {
		if d != nil {
			namespaces = union(union(namespaces, []string{d.Ref.Namespace}), d.exportTo)
		}
	}
	return slices.DeleteFunc(namespaces, func(name string) bool { return name == "*" || name == "." || name == "~" })
}

// A hearing collects the conflicts of one hostname.
type hearing struct {
	*Registry
	claims
	ctx   *incr.Ctx
	found []Conflict
}

func (h *hearing) record(winner, loser *Definition, conflict Conflict) {
	conflict.Hostname, conflict.Winner, conflict.Loser = h.hostname, winner.Ref, loser.Ref
	h.found = union(h.found, []Conflict{conflict})
}

// judge finds the losers by asking the precedence rule itself, on behalf of every audience, so that
// the report cannot disagree with what is served.
func (r *Registry) judge(c *incr.Ctx, hostname string) []Conflict {
	h := &hearing{Registry: r, claims: r.claims.Get(c, hostname), ctx: c}
	if len(h.definitions) == 0 {
		return nil
	}
	audiences := h.audiences()
	outcomes := make([][]*Definition, len(audiences))
	for i, namespace := range audiences {
		outcomes[i] = h.winners(Client{Namespace: namespace})
		h.checkPorts(outcomes[i])
	}
	for _, d := range h.definitions {
		var winner *Definition
		serves := false
		for i, namespace := range audiences {
			switch {
			case slices.Contains(outcomes[i], d):
				serves = true
			case winner != nil || !d.reaches(namespace):
			case h.holder != nil && !d.mayStandIn(h.holder, namespace):
				winner = h.holder
			default:
				winner = outcomes[i][0]
			}
		}
		if winner != nil {
			conflict := h.explainLoss(winner, d)
			conflict.Partial = serves
			h.record(winner, d, conflict)
		}
		if serves && d.Class != registry.ClassKubernetes {
			h.checkReservations(d)
			h.checkSharedPorts(d)
		}
	}
	slices.SortFunc(h.found, Conflict.Compare)
	return h.found
}

func (h *hearing) explainLoss(winner, loser *Definition) Conflict {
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
	case winner.Kubernetes() && slices.Contains(winner.Hostnames, h.hostname):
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
