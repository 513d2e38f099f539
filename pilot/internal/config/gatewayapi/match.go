package gatewayapi

import (
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel/gatewayrules"
	"github.com/fairway-mesh/fairway/registry"
)

// A Match stands for some traffic that a route asks for. Of the routes of a listener that ask for
// the same traffic of a hostname, only the oldest gets any.
type Match struct {
	Field string
	id    string
}

func matchesOf(rules *gatewayrules.Rules) (matches []Match) {
	routes := rules.Bind(registry.Ref{}, time.Time{}, func(gatewayrules.BackendRef) (routemodel.Destination, bool) {
		return routemodel.Destination{}, false
	})
	for _, rule := range routes.HTTP {
		matches = append(matches, Match{rule.Origin.Field, rule.Match.Key()})
	}
	if len(routes.TLS)+len(routes.TCP) > 0 {
		matches = append(matches, Match{Field: "spec.rules"})
	}
	return matches
}

// MatchKeys find the routes that have a match for each of this route's hostnames or, if it has none,
// for all of a parent's.
func (r *Route) MatchKeys(parent gatewaystate.Object, match Match) (keys []configstore.Key) {
	if len(r.Hostnames) == 0 {
		return []configstore.Key{{Index: "match on parent", Namespace: parent.String(), Name: match.id}}
	}
	for _, hostname := range r.Hostnames {
		keys = append(keys, configstore.Key{Index: "match on hostname", Namespace: hostname, Name: match.id})
	}
	return keys
}

func matchKeys(o *RouteObject) (keys []configstore.Key) {
	parents := o.Spec.Parents
	if o.Spec.Fault != nil {
		return nil
	}
	if len(o.Spec.Hostnames) > 0 {
		parents = parents[:min(1, len(parents))] // all have the same keys
	}
	for _, parent := range parents {
		for _, match := range o.Spec.Matches {
			keys = append(keys, o.Spec.MatchKeys(parent.Object, match)...)
		}
	}
	return keys
}
