// Package serviceroute decides which of the Gateway API's routes apply to the clients of a Service
// that is their parent.
//
// A VirtualService that names the Service displaces them all. Otherwise each port is decided by
// itself. Routes of the client's own namespace, if that is not the Service's, displace the Service's
// own. Of those that remain one kind applies, and its routes are merged.
package serviceroute

import (
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// For returns a service's routes for the clients of a namespace, or nil if none applies. The host is
// the service's, and rival is the clients' VirtualService for it, or nil.
func For(host configstore.Host, service *aggregate.Service, namespace string, rival *virtualservice.Object) *routemodel.Routes {
	if !canBeParent(service) || virtualservice.Names(rival, service.Hostname) {
		return nil
	}
	key := planKey{service: service}
	switch {
	case namespace != "" && len(configstore.ForHost[*gatewayapi.Route](host, namespace)) > 0:
		key.consumer = namespace
	case len(configstore.ForHost[*gatewayapi.Route](host, gatewayapi.Producers)) == 0:
		return nil
	}
	return plans.Get(host.Ctx, host.Store, key).routes
}

// AddExceptions notes the clients for which [For] may have another answer than for one of no namespace.
func AddExceptions(to *configstore.Exceptions, host configstore.Host) {
	for _, partition := range configstore.Partitions[*gatewayapi.Route](host) {
		if partition != gatewayapi.Producers {
			to.Namespaces = append(to.Namespaces, partition)
		}
	}
}

func canBeParent(service *aggregate.Service) bool {
	return service.Owner.Kubernetes() && service.Owner.Resolution != registry.ResolveAlias
}
