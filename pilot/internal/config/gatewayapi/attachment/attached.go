package attachment

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
)

// Attached is a route on one listener.
type Attached struct {
	Route *gatewayapi.RouteObject
	// Hostnames are those that it has in common with the listener. There is at least one, if only [gateway.AnyHost].
	Hostnames intern.List[string]
}

// RoutesOf returns the routes of a listener, by their refs. They include those whose every rule is
// faulty, which answer with errors so that their requests do not fall to a wider rule.
func RoutesOf(c *incr.Ctx, s *configstore.Store, id gateway.ServerID) pmap.Map[Attached] {
	routes, _ := attachments.Get(c, s, gatewayapi.ObjectOf(id.Owner)).routes.Get(id.Name)
	return routes
}

// AcceptedRoutes counts those of a listener's routes that are accepted.
func AcceptedRoutes(c *incr.Ctx, s *configstore.Store, id gateway.ServerID) int {
	all := attachments.Get(c, s, gatewayapi.ObjectOf(id.Owner))
	routes, _ := all.routes.Get(id.Name)
	faulty, _ := all.faulty.Get(id.Name)
	return routes.Len() - faulty.Len()
}

// byListener holds the routes of a parent.
type byListener struct {
	routes pmap.Map[pmap.Map[Attached]]
	faulty pmap.Map[pmap.Map[bool]]
}

type onListener struct {
	listener string
	Attached
}

type attachmentsSpec = incr.FoldSpec[gatewaystate.Object, *gatewayapi.RouteObject, []onListener, byListener]

var attachments = configstore.NewFold(func(s *configstore.Store) attachmentsSpec {
	return attachmentsSpec{
		Items: func(c *incr.Ctx, parent gatewaystate.Object) []pmap.Map[*gatewayapi.RouteObject] {
			return []pmap.Map[*gatewayapi.RouteObject]{configstore.Group[*gatewayapi.Route](c, s, gatewayapi.ChildKey(parent))}
		},
		Map: func(c *incr.Ctx, name gatewaystate.Object, _ string, route *gatewayapi.RouteObject) (found []onListener) {
			parent := ParentOf(c, s, name)
			if parent == nil {
				return nil
			}
			for _, l := range parent.AttachAll(c, s, route) {
				found = append(found, onListener{l.Name, Attached{route, intern.Of(l.Intersect(route.Spec.Hostnames))}})
			}
			return found
		},
		Equal:   slices.Equal[[]onListener],
		Reducer: groupByListener,
	}
})

func groupByListener(gatewaystate.Object) func([]incr.Delta[[]onListener]) byListener {
	var routes incr.Groups[Attached]
	var faulty incr.Groups[bool]
	return func(deltas []incr.Delta[[]onListener]) byListener {
		for _, d := range deltas {
			for _, old := range d.Old {
				if !slices.Contains(d.New, old) {
					routes.Move(d.ID, Attached{}, []string{old.listener}, nil)
					faulty.Move(d.ID, false, []string{old.listener}, nil)
				}
			}
			for _, current := range d.New {
				routes.Move(d.ID, current.Attached, nil, []string{current.listener})
				if current.Route.Spec.Rules.AllFaulty() {
					faulty.Move(d.ID, true, nil, []string{current.listener})
				}
			}
		}
		return byListener{routes.Map(), faulty.Map()}
	}
}
