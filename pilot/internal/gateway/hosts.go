package gateway

import (
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
)

// IsServerName reports whether Envoy can match a TLS server name against a hostname, which it cannot
// if a wildcard stands for part of a label.
func IsServerName(hostname string) bool {
	return !hostmatch.IsWildcard(hostname) || hostname == AnyHost || strings.HasPrefix(hostname, "*.")
}

// Admitted returns, sorted, what some scopes have in common with the hosts of a namespace's route.
func Admitted(scopes intern.List[Scope], namespace string, hosts []string) (common []string) {
	for scope := range scopes.All() {
		common = append(common, scope.Admitted(namespace, hosts)...)
	}
	slices.Sort(common)
	return slices.Compact(common)
}

// Admitted returns what the scope has in common with each host of a namespace's route.
func (s Scope) Admitted(namespace string, hosts []string) []string {
	if s.Namespace != "*" && s.Namespace != namespace {
		return nil
	}
	return Intersect(s.Hostname, hosts)
}

// Intersect returns what a server's hostname has in common with each of a route's hosts: the narrower of the two.
func Intersect(hostname string, hosts []string) (common []string) {
	for _, host := range hosts {
		switch {
		case hostmatch.Covers(hostname, host):
			common = append(common, host)
		case hostmatch.Covers(host, hostname):
			common = append(common, hostname)
		}
	}
	return slices.Compact(common)
}

// Covering returns a hostname and then the wildcards that cover it, the narrowest first.
func Covering(hostname string) []string {
	return slices.Compact(append([]string{hostname}, hostmatch.Wildcards(hostname)...))
}
