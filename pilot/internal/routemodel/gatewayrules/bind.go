package gatewayrules

import (
	"net/http"
	"strconv"
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
)

// A Resolve returns where a reference leads, or false if it is invalid.
type Resolve = func(BackendRef) (routemodel.Destination, bool)

// Bind returns the routes of the object that has the rules, with its HTTP rules as they were
// written; [routemodel.Sorted] ranks them. Its TLS rules have no server names yet.
func (r *Rules) Bind(ref registry.Ref, created time.Time, resolve Resolve) *routemodel.Routes {
	routes := new(routemodel.Routes)
	for i := range r.rules {
		rule := &r.rules[i]
		origin := routemodel.Origin{Object: ref, Field: rule.field}
		switch r.kind {
		case tlsRoute:
			routes.TLS = append(routes.TLS, routemodel.L4Rule{Origin: origin, Backends: rule.bindBackends(resolve)})
		case tcpRoute:
			routes.TCP = append(routes.TCP, routemodel.L4Rule{Origin: origin, Backends: rule.bindBackends(resolve)})
		case httpRoute, grpcRoute:
			name := rule.name
			if name == "" {
				name = strconv.Itoa(i)
			}
			action := rule.bindAction(r.kind.failureStatus(), resolve)
			for _, m := range rule.matches {
				routes.HTTP = append(routes.HTTP, routemodel.HTTPRule{
					Origin: origin, Name: ref.Namespace + "." + ref.Name + "." + name, Match: m.Match, Action: action,
					Precedence: routemodel.Precedence{Specificity: m.specificity, Created: created, Position: len(routes.HTTP)},
				})
			}
		}
	}
	return routes
}

// failureStatus answers the requests that a route cannot forward. To a gRPC client 503 is UNAVAILABLE.
func (k routeKind) failureStatus() int {
	if k == grpcRoute {
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// bindBackends returns none unless one is valid.
func (r *rule) bindBackends(resolve Resolve) []routemodel.Backend {
	if r.faulty {
		return nil
	}
	backends, anyValid := make([]routemodel.Backend, len(r.backends)), false
	for i, b := range r.backends {
		backends[i] = routemodel.Backend{Weight: b.weight, Edits: b.edits}
		if destination, valid := resolve(b.ref); valid {
			backends[i].Destination, anyValid = destination, true
		}
	}
	if !anyValid {
		return nil
	}
	return backends
}

func (r *rule) bindAction(failure int, resolve Resolve) *routemodel.Action {
	action := r.action
	if r.faulty {
		return &routemodel.Action{Respond: &routemodel.Response{Status: failure}}
	}
	if action.Redirect != nil {
		action.Forward = nil
		return &action
	}
	forward := *action.Forward
	forward.Backends, forward.InvalidStatus = r.bindBackends(resolve), failure
	if len(forward.Backends) == 0 {
		action.Forward, action.Respond = nil, &routemodel.Response{Status: failure}
		return &action
	}
	for _, m := range r.mirrors {
		if destination, valid := resolve(m.ref); valid {
			forward.Mirrors = append(forward.Mirrors, routemodel.Mirror{Destination: destination, Percent: m.percent})
		}
	}
	action.Forward = &forward
	editBackendsLast(&action)
	return &action
}

// editBackendsLast has a backend's filters follow the rule's. The model applies them first.
func editBackendsLast(action *routemodel.Action) {
	backends, edited := action.Forward.Backends, false
	for _, b := range backends {
		edited = edited || !b.Edits.IsZero()
	}
	if !edited {
		return
	}
	for i := range backends {
		backends[i].Edits = action.Edits.Then(backends[i].Edits)
	}
	action.Edits = routemodel.Edits{}
}
