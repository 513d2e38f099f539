// Package lazy gives a sidecar's Envoy only what its workload calls. The control plane sends the agent the
// whole of the sidecar's config, and a [Loader] in the agent works out Envoy's share of it:
//
//   - Envoy has every route. The control plane sends each virtual host by itself, and the loader joins them.
//   - Envoy asks for a service's cluster when a call first needs it, and the call waits meanwhile.
//   - Envoy cannot ask for a listener. So a chain holds the first connections to a service's address while it
//     asks for a cluster. The loader sends the listener, and then that cluster, which replays them to it.
//
// Envoy can ask only for names that its config has, so no caller can make it or the loader grow. It asks for
// each name once, so what has been loaded stays loaded.
package lazy

import (
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/xds"
)

// The types that only an agent is sent.
const (
	// ClusterType has the clusters that Envoy gets by asking. Those of [xds.ClusterType] it always has.
	ClusterType = "type.googleapis.com/fairway.lazy.OnDemandCluster"
	// VirtualHostType has route configurations of one virtual host each: see [VirtualHost].
	VirtualHostType = "type.googleapis.com/fairway.lazy.VirtualHost"
	// LoadedType has no resources. An agent subscribes to the names of [Loader.Loaded], for `fairway status`.
	LoadedType = "type.googleapis.com/fairway.lazy.Loaded"
)

// Types are those of which an agent subscribes to everything.
var Types = []string{
	xds.ClusterType, ClusterType, xds.EndpointType, xds.SecretType, jwtauthn.ExtensionType, xds.ListenerType, xds.RouteType, VirtualHostType,
}

// VirtualHost returns a part of a route configuration as a resource. The domain tells it from the other parts.
func VirtualHost(routes, domain string, part *xds.Part) *xds.Resource {
	return xds.Assemble(VirtualHostType, routes+"/"+domain, []*xds.Part{part})
}

// RoutesOf returns the name of the route configuration that a [VirtualHost] belongs to.
func RoutesOf(virtualHost string) string {
	routes, _, _ := strings.Cut(virtualHost, "/")
	return routes
}
