package deploy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/revisioned"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
)

// guessAt notes where an object may apply otherwise than it does here.
func (c *cluster) guessAt(r registry.Record) {
	if _, described := c.namespaces["default"]; !described && r.Ref.Source == files.Name && r.Ref.Namespace == "default" {
		c.guess("Objects without a namespace are applied to default.", "some objects are in default or name no namespace, and the files do not have that Namespace")
	}
	policy, isPolicy := r.Value.(*authzpolicy.Object)
	if !isPolicy {
		return
	}
	if domain := c.foreignDomain(policy); domain != "" {
		c.guess(fmt.Sprintf("The trust domain is %s, with no alias.", c.TrustDomain),
			fmt.Sprintf("%s names the trust domain %s, and no --meshConfig says whether that is the mesh's", r.Ref, domain))
	}
}

// LeftToOthers returns a guess if any of the records, which are not yet resolved, is labelled for another revision.
func LeftToOthers(records []registry.Record, self revision.Identity) []Guess {
	_, labels := revisioned.Split(records)
	for _, r := range records {
		if label := labels[r.Ref]; self.Excludes(label) {
			return []Guess{{
				fmt.Sprintf("The proxies are of revision %s.", self.Name()),
				fmt.Sprintf("%s is left out, since it is for revision %s, which --revision does not name", r.Ref, label),
			}}
		}
	}
	return nil
}

func (c *cluster) guess(assumed, missing string) {
	if !slices.ContainsFunc(c.Everywhere, func(g Guess) bool { return g.Assumed == assumed }) {
		c.Everywhere = append(c.Everywhere, Guess{assumed, missing})
	}
}

// foreignDomain returns a trust domain that a policy names, if that may be the mesh's instead of the default.
func (c *cluster) foreignDomain(policy *authzpolicy.Object) string {
	var principals []string
	for _, rule := range policy.Spec.GetRules() {
		for _, from := range rule.GetFrom() {
			principals = slices.Concat(principals, from.GetSource().GetPrincipals(), from.GetSource().GetNotPrincipals())
		}
		for _, when := range rule.GetWhen() {
			if when.GetKey() == "source.principal" {
				principals = slices.Concat(principals, when.GetValues(), when.GetNotValues())
			}
		}
	}
	for _, principal := range principals {
		if domain, _, found := strings.Cut(principal, "/"); found && c.TrustDomain != "" && domain != c.TrustDomain && !strings.HasPrefix(domain, "*") {
			return domain
		}
	}
	return ""
}
