package virtualservice

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

var limited = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, key compileKey) *routemodel.Routes {
	routes, _ := withinLimit(c, s, key.rule, key.gateway)
	return routes
}, (*routemodel.Routes).Equal)

// withinLimit returns as many of a VirtualService's rules for a gateway or the mesh as proxies are
// made to hold, and the origin of the first that is left out.
func withinLimit(c *incr.Ctx, s *configstore.Store, rule *Object, gateway string) (_ *routemodel.Routes, cut routemodel.Origin) {
	routes := compiled.Get(c, s, compileKey{rule, gateway})
	if rule.Namespace == s.Config.RootNamespace {
		return routes, cut
	}
	left, httpCopies := s.Config.Limits.RouteBytes, 1
	switch {
	case gateway != Mesh:
		// The control plane holds each host's copy too, so it does not matter whose gateway it is.
		httpCopies = max(1, len(rule.Spec.GetHosts()))
	case exportOf(s.Config, rule).Beyond(rule.Namespace):
		left /= copies.Get(c, s, rule)
	default:
		return routes, cut
	}
	fits := func(origin routemodel.Origin, bytes int) bool {
		left -= bytes
		if left < 0 && cut == (routemodel.Origin{}) {
			cut = origin
		}
		return left >= 0
	}
	fitsL4 := func(r routemodel.L4Rule) bool { return fits(r.Origin, r.Bytes()) }
	kept := &routemodel.Routes{TLS: takeWhile(routes.TLS, fitsL4), TCP: takeWhile(routes.TCP, fitsL4)}
	kept.HTTP = takeWhile(routes.HTTP, func(r routemodel.HTTPRule) bool { return fits(r.Origin, httpCopies*r.Bytes()) })
	if len(kept.HTTP) < len(routes.HTTP) {
		// Or a port with no rule left would get the default route, and go past them all.
		failure := &routemodel.Action{Respond: &routemodel.Response{Status: http.StatusInternalServerError}}
		kept.HTTP = append(kept.HTTP, routemodel.HTTPRule{Origin: routes.HTTP[len(kept.HTTP)].Origin, Name: "over-limit", Action: failure})
	}
	return kept, cut
}

func takeWhile[T any](list []T, keep func(T) bool) []T {
	if i := slices.IndexFunc(list, func(item T) bool { return !keep(item) }); i >= 0 {
		return slices.Clone(list[:i])
	}
	return list
}

// copies is how often a sidecar may hold a VirtualService's routes: once for each port of each host.
var copies = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, rule *Object) (count int) {
	for _, host := range rule.Spec.GetHosts() {
		count += max(1, s.PortsUnder(c, aggregate.AllNamespaces, host).Total())
	}
	return max(1, count)
}, incr.Same)

func checkLimit(check *configstore.Checker, rule *Object, gateway string) {
	_, cut := withinLimit(check.Ctx, check.Store, rule, gateway)
	if cut == (routemodel.Origin{}) {
		return
	}
	field, first := cut.Field, "this route"
	if cut.Object != rule.Ref {
		field, first = "spec.http", fmt.Sprintf("%s of %s", cut.Field, cut.Object)
	}
	held, remedy := "once for each port of each host", configstore.LimitRemedy("write fewer or smaller routes", meshconfig.RouteBytesFlag)
	if gateway != Mesh {
		held = "by gateway " + gateway + " once for each host"
		remedy = "write fewer or smaller routes, name fewer hosts, or have the mesh's operator raise --" + meshconfig.RouteBytesFlag
	}
	check.Unsupported(field, "",
		fmt.Sprintf("%s and those after it are left out, and their HTTP requests get status 500: "+
			"the routes, held %s, pass the limit of an estimated %d bytes", first, held, check.Config.Limits.RouteBytes),
		remedy)
}
