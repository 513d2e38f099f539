package merger

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
)

// Identities are those that a service's servers may present. Both lists are sorted.
type Identities struct {
	ServiceAccounts []string // of the service's namespace
	SubjectAltNames []string
}

// Identities returns what a service declares, together with the accounts of its endpoints.
func (r *Registry) Identities(c *incr.Ctx, s *Service) Identities { return r.identities.Get(c, s) }

func (a Identities) equal(b Identities) bool {
	return slices.Equal(a.ServiceAccounts, b.ServiceAccounts) && slices.Equal(a.SubjectAltNames, b.SubjectAltNames)
}

func (r *Registry) gatherIdentities(c *incr.Ctx, s *Service) (all Identities) {
	for _, d := range s.Members {
		all.ServiceAccounts = append(all.ServiceAccounts, d.ServiceAccounts...)
		all.SubjectAltNames = append(all.SubjectAltNames, d.SubjectAltNames...)
	}
	accounts := map[string]bool{}
	for _, e := range r.Endpoints(c, s) {
		if e.ServiceAccount != "" && !accounts[e.ServiceAccount] {
			accounts[e.ServiceAccount] = true
			all.ServiceAccounts = append(all.ServiceAccounts, e.ServiceAccount)
		}
	}
	return Identities{sortedSet(all.ServiceAccounts), sortedSet(all.SubjectAltNames)}
}
