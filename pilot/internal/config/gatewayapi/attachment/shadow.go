package attachment

import (
	"fmt"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

// codeConflicted is the fault of a rule whose traffic an older route takes.
const codeConflicted = "Conflicted"

// Shadowed returns the fault of the first of a route's rules that has the same hostname and match
// on a listener as an older route, or nil.
func (p *Parent) Shadowed(c *incr.Ctx, s *configstore.Store, route *gatewayapi.RouteObject, l *Listener) *gatewayapi.Fault {
	parent := gatewayapi.ObjectOf(p.Ref)
	for _, match := range route.Spec.Matches {
		for i, key := range route.Spec.MatchKeys(parent, match) {
			var hostname []string
			if len(route.Spec.Hostnames) > 0 {
				hostname = route.Spec.Hostnames[i : i+1]
			}
			common := l.Intersect(hostname)
			if len(common) == 0 || configstore.Group[*gatewayapi.Route](c, s, key).Len() < 2 {
				continue
			}
			if winner := oldestMatching.Get(c, s, trafficKey{key, parent, l.Name, route.Spec.Kind}); winner != route.Ref {
				return gatewayapi.NewFault(codeConflicted, match.Field, "",
					fmt.Sprintf("the older %s takes the same traffic for %s on listener %s", gatewayapi.ObjectOf(winner), common[0], l.Name),
					"change the hostname or the match, or delete one of the two").As(registry.Warning)
			}
		}
	}
	return nil
}

// A trafficKey finds the routes of a kind that ask for the same traffic of a listener.
type trafficKey struct {
	key            configstore.Key
	parent         gatewaystate.Object
	listener, kind string
}

var oldestMatching = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, at trafficKey) registry.Ref {
	parent := ParentOf(c, s, at.parent)
	if parent == nil {
		return registry.Ref{}
	}
	for _, route := range configstore.ByKey[*gatewayapi.Route](c, s, at.key) {
		if route.Spec.Kind == at.kind && slices.ContainsFunc(parent.AttachAll(c, s, route), func(l *Listener) bool { return l.Name == at.listener }) {
			return route.Ref
		}
	}
	return registry.Ref{}
}, incr.Same)
