// Package ztunnel generates what ambient mode's node proxies are sent: every service and workload,
// or those that one asks for, and the policies that they enforce. Those of one cluster all get the same.
package ztunnel

import (
	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/ambient"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// A Generator derives the config of one mesh's ztunnels.
type Generator struct {
	view.Inputs

	index      *incr.Fold[ambient.Site, aggregate.Declaration, hostAddresses, pmap.Map[entry]]
	entries    *incr.Projection[ambient.Site, entry]
	tagged     incr.Lookup[ambient.Site, entry]
	addresses  *incr.Fold[ambient.Site, entry, resources.List, xds.Set]
	address    *incr.Memo[addressKey, resources.List]
	subscribed *incr.Fold[*view.Proxy, bool, resources.List, xds.Set]
	onNode     *incr.Fold[nodeKey, entry, resources.List, xds.Set]

	authorization *incr.Fold[struct{}, *authzpolicy.Object, resources.List, xds.Set]
	tokens        *incr.Fold[struct{}, *requestauthn.Object, resources.List, xds.Set]
	portModes     *incr.Fold[struct{}, *peerauthn.Object, resources.List, xds.Set]
}

// New returns the generator of a mesh.
func New(v *view.Views) *Generator {
	g, graph := &Generator{Inputs: v.Inputs}, v.Graph
	g.index = g.newIndex(graph)
	g.entries = incr.NewProjection(graph, g.index.Get)
	g.tagged = incr.NewLookup(graph, g.index.Get, func(_ *incr.Ctx, _ string, e entry) []string { return e.tags() })
	g.addresses = resources.NewFold(graph, alone(g.index.Get), g.buildAddress)
	g.address = incr.NewMemo(graph, func(c *incr.Ctx, key addressKey) resources.List {
		return g.buildAddress(c, key.site, key.name, g.entries.Get(c, key.site, key.name))
	}, resources.List.Equal)
	g.subscribed = resources.NewFold(graph, alone(subscribedNames), g.answer)
	g.onNode = resources.NewFold(graph, alone(g.workloadsOn), func(c *incr.Ctx, key nodeKey, name string, e entry) resources.List {
		return append(g.waypointOf(c, key.site, e), g.address.Get(c, addressKey{key.site, name})...)
	})
	g.authorization = resources.NewFold(graph, allOfKind[authzpolicy.Spec](v.Store), g.authorizationPolicy)
	g.tokens = resources.NewFold(graph, allOfKind[requestauthn.Spec](v.Store), g.tokenPolicy)
	g.portModes = resources.NewFold(graph, allOfKind[peerauthn.Spec](v.Store), g.portModePolicy)
	return g
}

func alone[K, I comparable](items func(*incr.Ctx, K) pmap.Map[I]) func(*incr.Ctx, K) []pmap.Map[I] {
	return func(c *incr.Ctx, key K) []pmap.Map[I] { return []pmap.Map[I]{items(c, key)} }
}

// SnapshotFunc implements generate.Generator.
func (g *Generator) SnapshotFunc(p *view.Proxy) func(*incr.Ctx) xds.Snapshot {
	var demanded, policies resources.Union
	site := g.siteOf(p)
	return func(c *incr.Ctx) xds.Snapshot {
		var addresses xds.Set
		switch subscription := p.Subscription(c, ambientapi.AddressType); {
		case subscription.Wildcard:
			addresses = g.addresses.Get(c, site)
		case subscription.Made(): // not sooner, as this indexes the whole mesh and most ztunnels never need that
			addresses = demanded.Of(g.onNode.Get(c, nodeKey{site, p.NodeName}), g.subscribed.Get(c, p))
		}
		return xds.Snapshot{}.
			With(ambientapi.AddressType, addresses).
			With(ambientapi.AuthorizationType, policies.Of(g.authorization.Get(c, struct{}{}), g.tokens.Get(c, struct{}{}), g.portModes.Get(c, struct{}{})))
	}
}

func (g *Generator) siteOf(p *view.Proxy) ambient.Site {
	return ambient.Site{Cluster: p.Cluster, Network: p.Network, TrustDomain: g.Config.TrustDomain}
}

func (g *Generator) buildAddress(c *incr.Ctx, site ambient.Site, name string, e entry) resources.List {
	if e.service != nil {
		return resources.List{e.service.resource}
	}
	w := e.subject()
	if w == nil || len(w.Addresses) == 0 && !w.Ambient || e.workload != nil && !g.Registry.Selected(c, w.Ref) {
		return nil
	}
	described := ambient.Workload{Workload: w, UID: name, Locality: g.Registry.Locality(c, w)}
	for key, m := range e.memberships.All() {
		described.Services = append(described.Services, ambient.Membership{Service: key, Ports: m.ports.Slice()})
	}
	if e.workload != nil {
		described.Policies = g.policiesOf(c, e.workload)
		described.Waypoint = waypoint.ForWorkload(c, g.Store, e.workload)
	}
	return resources.List{resources.Encode(name, site.Workload(described))}
}
