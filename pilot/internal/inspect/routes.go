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

// routingObjects returns the objects that may route a client's traffic for a host. A VirtualService comes with its delegates.
func routingObjects(host configstore.Host, client configstore.Client) []registry.Ref {
	root := virtualservice.For(host, client)
	service := host.Store.Registry.Resolve(host.Ctx, host.Name, aggregate.Client{Namespace: client.Namespace, Imports: client.Imports})
	if service != nil {
		if routes := serviceroute.For(host, service, client.Namespace, root); routes != nil {
			return appendOrigins(nil, routes)
		}
	}
	if root == nil {
		return nil
	}
	return appendOrigins([]registry.Ref{root.Ref}, virtualservice.Routes(host.Ctx, host.Store, root, virtualservice.Mesh))
}

func appendOrigins(objects []registry.Ref, routes *routemodel.Routes) []registry.Ref {
	add := func(origin routemodel.Origin) {
		if !slices.Contains(objects, origin.Object) {
			objects = append(objects, origin.Object)
		}
	}
	for _, rule := range routes.HTTP {
		add(rule.Origin)
	}
	for _, rule := range slices.Concat(routes.TLS, routes.TCP) {
		add(rule.Origin)
	}
	return objects
}
