package merger

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
)

// A conflictFinder collects what the definitions of one [Declaration] lose.
type conflictFinder struct {
	*Registry
	claims
	ctx       *incr.Ctx
	namespace string
	own       []*Definition

	serves map[*Definition]bool // for some client
	lost   map[*Definition]*Definition
	found  []Conflict
}

// findConflicts finds the losers by applying the precedence rule itself, for every audience, so that
// the report cannot disagree with what is served.
func (r *Registry) findConflicts(c *incr.Ctx, declared Declaration) []Conflict {
	f := &conflictFinder{
		Registry: r, claims: r.claims.Get(c, declared.Hostname), ctx: c, namespace: declared.Namespace,
		own: r.DefinitionsIn(c, declared), serves: map[*Definition]bool{}, lost: map[*Definition]*Definition{},
	}
	for _, audience := range r.narrowed(c, f.claims, f.namespace).audiences() {
		f.tryAudience(audience)
	}
	// A public entry that has won so far may still lose in a namespace with an entry of its own.
	unbeaten := func(d *Definition) bool { return d.public && !d.Kubernetes() && f.lost[d] == nil }
	if f.crowded && slices.ContainsFunc(f.own, unbeaten) {
		for audience := range r.everyAudience(c, f.hostname) {
			f.tryAudience(audience)
			if !slices.ContainsFunc(f.own, unbeaten) {
				break
			}
		}
	}
	for _, d := range f.own {
		if winner := f.lost[d]; winner != nil {
			conflict := explainLoss(f.hostname, winner, d)
			conflict.Partial = f.serves[d]
			f.record(winner, d, conflict)
		}
		if f.serves[d] && d.Class != registry.ClassKubernetes {
			f.checkReservations(d)
			f.checkTCPPorts(d)
			f.checkDetection(d)
		}
	}
	slices.SortFunc(f.found, Conflict.Compare)
	return slices.Compact(f.found)
}

// tryAudience notes which definitions serve the clients of a namespace, and to what the others lose.
func (f *conflictFinder) tryAudience(namespace string) {
	if !slices.ContainsFunc(f.own, func(d *Definition) bool { return d.reaches(namespace) }) {
		return
	}
	winners := f.winners(f.ctx, f.claims, Client{Namespace: namespace})
	f.checkPorts(winners)
	for _, d := range f.own {
		_, wins := slices.BinarySearchFunc(winners, d, (*Definition).Compare)
		switch {
		case wins:
			f.serves[d] = true
		case f.lost[d] != nil || !d.reaches(namespace):
		case f.holder != nil && !d.mayStandIn(f.holder, namespace):
			f.lost[d] = f.holder
		default:
			f.lost[d] = winners[0]
		}
	}
}

func (f *conflictFinder) record(winner, loser *Definition, conflict Conflict) {
	if loser.Ref.Namespace == f.namespace {
		conflict.Hostname, conflict.Winner, conflict.Loser = f.hostname, winner.Ref, loser.Ref
		f.found = append(f.found, conflict)
	}
}

// audiences returns one namespace for each way that clients can see the definitions differently:
// the empty name for any that they do not mention, and then each that they do.
func (all claims) audiences() []string {
	namespaces := []string{""}
	for _, d := range append(slices.Clip(all.definitions), all.holder) {
		if d != nil {
			namespaces = append(append(namespaces, d.Ref.Namespace), d.audience...)
		}
	}
	return distinct(namespaces)
}
