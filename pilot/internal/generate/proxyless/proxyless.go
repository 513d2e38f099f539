// Package proxyless generates the config of gRPC applications that are their own xDS clients.
//
// Such a client asks for each resource by name, and the name says what it is about. Each type is
// answered by itself, because a client that reconnects may ask for them in any order.
package proxyless

import (
	"strings"
	"unicode/utf8"

	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

// Types are those that a client may ask for.
var Types = []string{xds.ClusterType, xds.EndpointType, xds.ListenerType, xds.RouteType}

const serverListenerPrefix = "xds.istio.io/grpc/lds/inbound/"

// A Generator derives the config of one mesh's gRPC applications.
type Generator struct {
	*view.Views
	listeners *listener.Builder

	contexts   *incr.Memo[*view.Proxy, proxyContext]
	subscribed *incr.Fold[subscriptionKey, bool, resources.List, xds.Set]
	named      *incr.Memo[namedKey, *xds.Resource]
}

// New returns the generator of a mesh.
func New(v *view.Views) *Generator {
	g := &Generator{Views: v, listeners: listener.NewBuilder(v.Config)}
	g.contexts = incr.NewMemo(v.Graph, g.contextOf, incr.Same)
	g.subscribed = resources.NewFold(v.Graph, subscribedNames, g.answer)
	g.named = incr.NewMemo(v.Graph, g.build, (*xds.Resource).Equal)
	return g
}

// SnapshotFunc implements generate.Generator.
func (g *Generator) SnapshotFunc(p *view.Proxy) func(*incr.Ctx) xds.Snapshot {
	return func(c *incr.Ctx) (snapshot xds.Snapshot) {
		for _, typeURL := range Types {
			snapshot = snapshot.With(typeURL, g.subscribed.Get(c, subscriptionKey{p, typeURL}))
		}
		return snapshot
	}
}

type proxyContext struct {
	view   *view.View
	node   string
	server server
}

// A server is all that a server's listener depends on.
type server struct {
	view.Server
	noSDS, advertisesMTLS bool
}

func (g *Generator) contextOf(c *incr.Ctx, p *view.Proxy) proxyContext {
	context := g.ContextOf(c, &p.Node, cluster.Client{Families: p.Families(), Proxyless: true, NoSDS: p.NoSDS})
	return proxyContext{context.View, context.NodeName, server{g.ServerOf(c, context.Workload), p.NoSDS, mtls.Capable(context.Workload.Labels)}}
}

type subscriptionKey struct {
	proxy   *view.Proxy
	typeURL string
}

func subscribedNames(c *incr.Ctx, key subscriptionKey) []pmap.Map[bool] {
	return []pmap.Map[bool]{key.proxy.Subscription(c, key.typeURL).Names}
}

// A namedKey identifies a resource, for all the clients that get the same under its name.
type namedKey struct {
	typeURL, name string
	proxyContext  // only as much as the resource depends on
}

func (g *Generator) answer(c *incr.Ctx, of subscriptionKey, name string, _ bool) resources.List {
	context, key := g.contexts.Get(c, of.proxy), namedKey{typeURL: of.typeURL, name: name}
	switch {
	case of.typeURL == xds.ListenerType && strings.HasPrefix(name, serverListenerPrefix):
		key.server = context.server
	case of.typeURL == xds.ClusterType, of.typeURL == xds.EndpointType:
		key.view, key.node = context.view, context.node
	default:
		key.view = context.view
	}
	return resources.Optional(g.named.Get(c, key))
}

func (g *Generator) build(c *incr.Ctx, key namedKey) *xds.Resource {
	resolver := g.Resolver(c, key.view)
	switch {
	case !utf8.ValidString(key.name):
		return nil
	case key.view == nil:
		return g.serverListener(key.name, key.server)
	case key.typeURL == xds.ListenerType:
		return clientListener(resolver, key.name)
	case key.name == cluster.BlackHole && key.typeURL == xds.ClusterType:
		return resources.Encode(key.name, cluster.GRPCBlackHole())
	case key.name == cluster.BlackHole && key.typeURL == xds.EndpointType:
		return resources.Encode(key.name, &endpointv3.ClusterLoadAssignment{ClusterName: key.name})
	}
	name, ok := cluster.ParseName(key.name)
	if !ok {
		return nil
	}
	if key.typeURL == xds.RouteType {
		return clientRoutes(resolver, name)
	}
	destination := resolver.ResolveTarget(name.Hostname)
	if destination.Service == nil {
		return nil
	}
	upstream := g.UpstreamOf(key.view, destination).On(key.node)
	if key.typeURL == xds.ClusterType {
		return g.Clusters(c, upstream).Named(key.name)
	}
	return g.Assignments(c, upstream).Named(key.name)
}
