package authz

import (
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/rules"
)

// localDomain in a principal stands for the mesh's trust domain, whatever that is.
const localDomain = "cluster.local"

// Trust names the mesh's trust domain, and the others whose identities count as the same.
type Trust struct {
	Domain  string
	Aliases []string
}

// expand returns a condition's values with every identity of the mesh under each of its domains.
func (t Trust) expand(attribute rules.Attribute, values []string) []string {
	if attribute != rules.Principal && attribute != rules.TrustDomain {
		return values
	}
	domains := append([]string{t.Domain}, t.Aliases...)
	var expanded []string
	add := func(value string) {
		if !slices.Contains(expanded, value) {
			expanded = append(expanded, value)
		}
	}
	for _, value := range values {
		domain, _, _ := strings.Cut(value, "/")
		if !slices.Contains(domains, domain) && (domain != localDomain || attribute != rules.Principal) {
			add(value)
			continue
		}
		for _, alias := range domains {
			add(alias + value[len(domain):])
		}
	}
	return expanded
}
