package virtualservice

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/istiogateway"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
)

// A serverIndex has the hosts of one Gateway's servers, under the keys of each [ServerHost].
type serverIndex map[configstore.Key][]indexedScope

type indexedScope struct {
	scope  gateway.Scope
	server int // in the Gateway's Servers
}

var serverIndexes = configstore.NewMemo(func(_ *incr.Ctx, _ *configstore.Store, o *istiogateway.Object) serverIndex {
	index, name := serverIndex{}, o.Namespace+"/"+o.Name
	for i, server := range o.Spec.Servers {
		for scope := range server.Scopes.All() {
			for _, key := range (ServerHost{name, TrafficOf(server.Server), scope}).keys() {
				index[key] = append(index[key], indexedScope{scope, i})
			}
		}
	}
	return index
}, incr.Never)

// admittingServers returns those of a Gateway that admit one of a VirtualService's hosts, in order.
// It may leave out those that none of its rules is for.
func admittingServers(check *configstore.Checker, o *istiogateway.Object, rule *Object) (servers []gateway.Server) {
	index := serverIndexes.Get(check.Ctx, check.Store, o)
	var found []int
	for _, key := range keysOnGateway(rule, o.Namespace+"/"+o.Name) {
		for _, entry := range index[key] {
			if len(entry.scope.Admitted(rule.Namespace, rule.Spec.GetHosts())) > 0 {
				found = append(found, entry.server)
			}
		}
	}
	slices.Sort(found)
	for _, i := range slices.Compact(found) {
		servers = append(servers, o.Spec.Servers[i].Server)
	}
	return servers
}
