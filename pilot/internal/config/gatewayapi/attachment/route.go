package attachment

import (
	"fmt"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
)

// Attach returns the listeners that one of a route's references attaches it to, or why there is
// none. As the API asks, it does not matter whether they are accepted.
func (p *Parent) Attach(c *incr.Ctx, s *configstore.Store, route *gatewayapi.RouteObject, ref gatewayapi.ParentRef) (attached []*Listener, fault *gatewayapi.Fault) {
	if route.Spec.Fault != nil {
		return nil, &gatewayapi.Fault{Code: string(gatewayv1.RouteReasonUnsupportedValue), Problem: route.Spec.Fault.Problem}
	}
	var named, allowed bool
	for i := range p.Listeners {
		l := &p.Listeners[i]
		if ref.Section != "" && ref.Section != l.Name || ref.Port != 0 && ref.Port != l.Port {
			continue
		}
		named = true
		if !slices.Contains(l.Kinds, route.Spec.Kind) || !l.Namespaces.Admit(c, s, p.Ref.Namespace, route.Ref) {
			continue
		}
		allowed = true
		if len(l.Intersect(route.Spec.Hostnames)) > 0 {
			attached = append(attached, l)
		}
	}
	switch {
	case len(attached) > 0:
		return attached, nil
	case allowed:
		return nil, gatewayapi.NewFault(gatewayv1.RouteReasonNoMatchingListenerHostname, "spec.hostnames", brief.Text(strings.Join(route.Spec.Hostnames, ", "), 80),
			"no listener of "+ref.String()+" that allows the route has any of these hostnames", "use a hostname that a listener covers")
	case named && p.Listeners[0].Protocol == gatewayapi.HBONE:
		return nil, gatewayapi.NewFault(gatewayv1.RouteReasonNotAllowedByListeners, ref.Field, ref.String(),
			"is a waypoint, which takes its routes from the Services that it serves", `name a Service, with group "" and kind Service`)
	case named:
		return nil, gatewayapi.NewFault(gatewayv1.RouteReasonNotAllowedByListeners, ref.Field, ref.String(),
			fmt.Sprintf("none of the listeners that this names allows %ss from namespace %s", route.Spec.Kind, route.Namespace),
			"check the listener's protocol and allowedRoutes")
	case len(p.Listeners) == 0:
		return nil, gatewayapi.NewFault(gatewayv1.RouteReasonNoMatchingParent, ref.Field, ref.String(), "is not accepted", "mend the "+ref.Kind)
	}
	return nil, gatewayapi.NewFault(gatewayv1.RouteReasonNoMatchingParent, ref.Field, ref.String(),
		"has no listener with this sectionName and port", "name one of its listeners, or leave both fields out")
}

// AttachAll returns the listeners that any of a route's references attach it to, each once.
func (p *Parent) AttachAll(c *incr.Ctx, s *configstore.Store, route *gatewayapi.RouteObject) (all []*Listener) {
	if !s.Registry.Selected(c, route.Ref) {
		return nil
	}
	for _, ref := range route.Spec.Parents {
		if ref.Object != gatewayapi.ObjectOf(p.Ref) {
			continue
		}
		attached, _ := p.Attach(c, s, route, ref)
		for _, l := range attached {
			if !slices.Contains(all, l) {
				all = append(all, l)
			}
		}
	}
	return all
}

// Intersect returns, sorted, the hostnames that both the listener and a route stand for.
func (l Listener) Intersect(hostnames []string) (common []string) {
	if len(hostnames) == 0 {
		return []string{l.Hostname}
	}
	common = gateway.Intersect(l.Hostname, hostnames)
	slices.Sort(common)
	return slices.Compact(common)
}
