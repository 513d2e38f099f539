// Package gateway generates the config of Envoy gateways, for Istio's API and the Gateway API alike.
//
// Replicas that have the same servers and routes share a [site]:
//
//	site ─► layout ─┬─► port ─► each server's chains ────────────────────► listeners, secrets
//	    (layout.go) │   (listener.go)      ▲
//	                │         attached routes, by hostname ─► compiled once each (routes.go, compile.go)
//	                │                      ▼
//	                └─► route table ─► each hostname's virtual host ─────► routes
//	                    (table.go)     (host.go)
//
// Chains and virtual hosts name the clusters that they need, and a gateway gets those alone
// (cluster.go). A new HTTP route costs its own virtual host. Neither it nor a rotated certificate
// changes a listener.
package gateway

import (
	"cmp"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/attachment"
	"github.com/fairway-mesh/fairway/pilot/internal/config/istiogateway"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/secret"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

// A Generator derives the config of one mesh's gateways.
type Generator struct {
	*view.Views
	builder *listener.Builder

	contexts *incr.Memo[*view.Proxy, proxyContext]
	layouts  *incr.Memo[site, *layout]

	apiRoutes   *incr.Fold[gateway.ServerID, attachment.Attached, attachedRoute, routesByHost]
	scopeRoutes *incr.Fold[scopeKey, *virtualservice.Object, attachedRoute, scopeRoutes]
	istioRoutes *incr.Fold[istioKey, gateway.Scope, scopeRoutes, routesByHost]
	httpRoutes  *incr.Memo[routeKey, *httpRoutes]
	l4Routes    *incr.Memo[routeKey, *l4Routes]

	hostnameSets *incr.Memo[intern.List[string], pmap.Map[bool]]
	hosts        *incr.Fold[tableKey, tableServer, serverRoutes, pmap.Map[hostServers]]
	hostIndex    *incr.Projection[tableKey, hostServers]
	virtualHosts *incr.Fold[tableKey, hostServers, virtualHost, routeTable]
	tables       *incr.Fold[site, bool, routeTable, routeTables]

	chains    *incr.Memo[chainKey, serverChains]
	listeners *incr.Fold[listenerKey, port, portResources, listenerSets]

	built    *incr.Memo[builtKey, builtCluster]
	clusters *incr.Fold[proxyContext, cluster.Name, clusterResources, clusterSets]
}

// New returns the generator of a mesh.
func New(v *view.Views) *Generator {
	g, graph := &Generator{Views: v, builder: listener.NewBuilder(v.Config)}, v.Graph
	g.contexts = incr.NewMemo(graph, g.contextOf, incr.Same)
	g.layouts = incr.NewMemo(graph, g.buildLayout, incr.Never)
	g.apiRoutes, g.scopeRoutes, g.istioRoutes = g.newAPIRouteFold(), g.newScopeRouteFold(), g.newIstioRouteFold()
	g.httpRoutes = incr.NewMemo(graph, g.compileHTTP, incr.Never)
	g.l4Routes = incr.NewMemo(graph, g.compileL4, incr.Never)
	g.hostnameSets = incr.NewMemo(graph, hostnameSet, incr.Never)
	g.hosts = g.newHostFold()
	g.hostIndex = incr.NewProjection(graph, g.hosts.Get)
	g.virtualHosts, g.tables = g.newVirtualHostFold(), g.newTableFold()
	g.chains = incr.NewMemo(graph, g.buildChains, serverChains.equal)
	g.listeners = g.newListenerFold()
	g.built = incr.NewMemo(graph, g.buildCluster, builtCluster.equal)
	g.clusters = g.newClusterFold()
	return g
}

// SnapshotFunc implements generate.Generator.
func (g *Generator) SnapshotFunc(p *view.Proxy) func(*incr.Ctx) xds.Snapshot {
	var allClusters, assignments, allListeners, secrets resources.Union
	return func(c *incr.Ctx) xds.Snapshot {
		context := g.contexts.Get(c, p)
		listeners, clusters := g.listeners.Get(c, context.listenerKey), g.clusters.Get(c, context)
		providers := g.ProviderResources(c, view.ProviderKey{View: context.located, Node: context.node, Services: context.providers, Holder: context.holder})
		var tunnels view.TunnelStart
		if context.located.Client.HBONE {
			tunnels = g.TunnelStart()
		}
		return xds.Snapshot{}.
			With(xds.ClusterType, allClusters.Of(tunnels.Clusters, providers.Clusters, clusters.clusters)).
			With(xds.EndpointType, assignments.Of(providers.Assignments, clusters.assignments)).
			With(xds.ListenerType, allListeners.Of(tunnels.Listeners, listeners.listeners)).
			With(xds.RouteType, g.tables.Get(c, context.site).routes).
			With(jwtauthn.ExtensionType, g.TokenFilter(c, context.tokens, true)).
			With(xds.SecretType, secrets.Of(listeners.secrets, clusters.secrets, providers.Secrets))
	}
}

// A site is the proxies that have the same servers and routes. It stays the same while those are edited.
type site struct {
	view *view.View // without a locality, which routes do not depend on
	// One of these says whose servers it has.
	gatewayLabel string
	selection    istiogateway.Selection

	externalAuthorization bool // a provider decides on some of its requests
}

// A listenerKey is all that listeners depend on.
type listenerKey struct {
	site
	chainContext
}

// A chainContext is what a filter chain depends on besides its server and routes.
type chainContext struct {
	holder         secret.Holder
	policies       intern.List[*authzpolicy.Object]
	tokens         intern.List[*requestauthn.Object]
	trustedProxies uint32
	own            listener.Workload
}

// A proxyContext is all that tells one gateway's config from another's.
type proxyContext struct {
	listenerKey
	located           *view.View
	node              string
	clientCertificate credential.Name
	providers         intern.List[meshconfig.ProviderService]
}

func (g *Generator) contextOf(c *incr.Ctx, p *view.Proxy) proxyContext {
	found := g.GatewayContextOf(c, &p.Node)
	anywhere := found.View.Key
	anywhere.Topology = cluster.Topology{Cluster: anywhere.Topology.Cluster, Labels: anywhere.Topology.Labels}

	context := proxyContext{located: found.View, node: found.NodeName}
	context.site = site{view: g.Get(c, anywhere), gatewayLabel: found.Workload.Labels[gatewaystate.NameLabel]}
	telemetry := g.TelemetryOf(c, &p.Node, found.Workload)
	context.chainContext = chainContext{
		holder: g.HolderOf(p), policies: authzpolicy.For(c, g.Store, found.Workload), tokens: requestauthn.For(c, g.Store, found.Workload),
		trustedProxies: *cmp.Or(p.TrustedProxies, &g.Config.TrustedProxies),
		own:            listener.Workload{Connections: p.Connections, Telemetry: telemetry.Client},
	}
	authorizers := authz.ProviderServices(g.Config, context.policies.Slice())
	context.providers, context.externalAuthorization = intern.Of(append(telemetry.Services(), authorizers...)), len(authorizers) > 0
	if context.gatewayLabel == "" {
		context.selection = istiogateway.SelectionOf(c, g.Store, found.Workload)
		return context
	}
	own := attachment.GatewayOf(c, g.Store, p.Namespace, context.gatewayLabel)
	context.holder.OfGateway, context.clientCertificate = own.Account != "" && own.Account == p.ServiceAccount, own.ClientCertificate
	return context
}
