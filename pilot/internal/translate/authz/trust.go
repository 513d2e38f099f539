package authz

import (
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
)

// localDomain in a principal stands for the mesh's trust domain, whatever that is.
const localDomain = "cluster.local"

// Trust says how an enforcer reads a caller's identity.
type Trust struct {
	Domains   []string // the mesh's trust domain, and then the others whose identities count as the same
	Tunnelled bool     // the caller's certificate was checked at the end of a tunnel
}

// expand returns a condition's values with every identity of the mesh under each of its domains.
func (t Trust) expand(attribute authzpolicy.Attribute, values []string) []string {
	if attribute != authzpolicy.Principal && attribute != authzpolicy.TrustDomain {
		return values
	}
	var expanded []string
	add := func(value string) {
		if !slices.Contains(expanded, value) {
			expanded = append(expanded, value)
		}
	}
	for _, value := range values {
		domain, _, _ := strings.Cut(value, "/")
		if !slices.Contains(t.Domains, domain) && (domain != localDomain || attribute != authzpolicy.Principal) {
			add(value)
			continue
		}
		for _, alias := range t.Domains {
			add(alias + value[len(domain):])
		}
	}
	return expanded
}
