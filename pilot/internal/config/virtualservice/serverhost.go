package virtualservice

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
)

// A ServerHost is one of the hosts of a Gateway's server.
type ServerHost struct {
	Gateway string // as "namespace/name"
	Traffic Traffic
	Scope   gateway.Scope
}

// ForServerHost returns the VirtualServices that may apply to a server's host, in groups that can
// overlap. Those apply that are [gateway.Admitted] and [Visible].
func ForServerHost(c *incr.Ctx, s *configstore.Store, host ServerHost) (groups []pmap.Map[*Object]) {
	for _, key := range host.keys() {
		groups = append(groups, configstore.Group[Spec](c, s, key))
	}
	return groups
}

// keys has one in common with the [serverHostKeys] of every VirtualService that can apply to the host.
func (h ServerHost) keys() (keys []configstore.Key) {
	names := gateway.Covering(h.Scope.Hostname)
	if hostmatch.IsWildcard(h.Scope.Hostname) {
		names = append(names, under(h.Scope.Hostname))
	}
	for _, class := range h.Traffic.classes() {
		for _, name := range names {
			keys = append(keys, serverHostKey(h.Gateway, class, h.Scope.Namespace, name))
		}
	}
	return keys
}

func serverHostKeys(rule *Object) (keys []configstore.Key) {
	for _, gateway := range rule.Spec.GetGateways() {
		if gateway != Mesh {
			keys = append(keys, keysOnGateway(rule, gateway)...)
		}
	}
	return keys
}

func keysOnGateway(rule *Object, gateway string) (keys []configstore.Key) {
	names := indexedNames(rule.Spec.GetHosts())
	for _, class := range classesOf(rule.Spec) {
		for _, name := range names {
			keys = append(keys, serverHostKey(gateway, class, "*", name), serverHostKey(gateway, class, rule.Namespace, name))
		}
	}
	return keys
}

func serverHostKey(gateway string, class ruleClass, namespace, name string) configstore.Key {
	return configstore.Key{Index: "server host", Namespace: gateway, Name: string(class) + "/" + namespace + "/" + name}
}

// indexedNames returns the names by which hosts are found: their own, and [under] each wildcard above them.
func indexedNames(hosts []string) (names []string) {
	for _, host := range hosts {
		if hostmatch.IsWildcard(host) {
			host = hostmatch.Enclosing(host)
		}
		names = append(names, host)
		for _, wildcard := range hostmatch.Wildcards(host) {
			names = append(names, under(wildcard))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// under names all the hosts that a wildcard covers. The wildcard itself names only those written so.
func under(wildcard string) string { return "under " + wildcard }
