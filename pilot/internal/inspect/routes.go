package inspect

import (
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/config/serviceroute"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// routingObjects returns the objects that route a client's traffic for a host, and the rules of each.
// A VirtualService has those of its delegates too.
func routingObjects(host configstore.Host, client configstore.Client) ([]registry.Ref, map[registry.Ref]*routemodel.Routes) {
	root := virtualservice.For(host, client)
	service := host.Store.Registry.Resolve(host.Ctx, host.Name, aggregate.Client{Namespace: client.Namespace, Imports: client.Imports})
	if service != nil {
		if routes := serviceroute.For(host, service, client.Namespace, root); routes != nil {
			return byOrigin(routes)
		}
	}
	if root == nil {
		return nil, nil
	}
	routes := virtualservice.Routes(host.Ctx, host.Store, root, virtualservice.Mesh)
	objects, rules := byOrigin(routes)
	rules[root.Ref] = routes
	delegates := slices.DeleteFunc(objects, func(ref registry.Ref) bool { return ref == root.Ref })
	return append([]registry.Ref{root.Ref}, delegates...), rules
}

func byOrigin(all *routemodel.Routes) (objects []registry.Ref, rules map[registry.Ref]*routemodel.Routes) {
	rules = map[registry.Ref]*routemodel.Routes{}
	of := func(origin routemodel.Origin) *routemodel.Routes {
		if rules[origin.Object] == nil {
			objects, rules[origin.Object] = append(objects, origin.Object), new(routemodel.Routes)
		}
		return rules[origin.Object]
	}
	for _, rule := range all.HTTP {
		of(rule.Origin).HTTP = append(of(rule.Origin).HTTP, rule)
	}
	for _, rule := range all.TLS {
		of(rule.Origin).TLS = append(of(rule.Origin).TLS, rule)
	}
	for _, rule := range all.TCP {
		of(rule.Origin).TCP = append(of(rule.Origin).TCP, rule)
	}
	return objects, rules
}
