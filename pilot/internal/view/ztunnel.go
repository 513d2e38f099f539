package view

import (
	"net/netip"
	"strings"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/rulebook"
	"github.com/fairway-mesh/fairway/pilot/internal/rules"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/ambient"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// ztunnelViews derives what ztunnels are sent. Those of one cluster all get the same.
type ztunnelViews struct {
	Inputs
	directory     *incr.Fold[ambient.Site, bool, listing, pmap.Map[entry]]
	addresses     *incr.Fold[ambient.Site, entry, *xds.Resource, xds.Set]
	tagged        incr.Lookup[ambient.Site, entry]
	authorization *incr.Fold[struct{}, *rulebook.AuthorizationPolicy, *xds.Resource, xds.Set]
	portModes     *incr.Fold[struct{}, *rulebook.PeerAuthentication, *xds.Resource, xds.Set]
	policies      *incr.Memo[struct{}, xds.Set]
}

func newZtunnelViews(g *incr.Graph, inputs Inputs) *ztunnelViews {
	z := &ztunnelViews{Inputs: inputs}
	z.directory = z.newDirectory(g)
	z.addresses = newSetFold(g, z.directory.Get, z.address)
	z.tagged = incr.NewLookup(g, z.directory.Get, entry.tags)
	z.authorization = newSetFold(g, ignoringKey(z.Book.AuthorizationPolicies), z.authorizationPolicy)
	z.portModes = newSetFold(g, ignoringKey(z.Book.PeerAuthentications), z.portModePolicy)
	z.policies = incr.NewMemo(g, z.gatherPolicies, incr.Same)
	return z
}

func newSetFold[K, I comparable](
	g *incr.Graph, items func(*incr.Ctx, K) pmap.Map[I], build func(*incr.Ctx, K, string, I) *xds.Resource,
) *incr.Fold[K, I, *xds.Resource, xds.Set] {
	return incr.NewFold(g, incr.FoldSpec[K, I, *xds.Resource, xds.Set]{
		Items: func(c *incr.Ctx, key K) []pmap.Map[I] { return []pmap.Map[I]{items(c, key)} },
		Map:   build, Equal: (*xds.Resource).Equal, Reducer: collectSet[K],
	})
}

func ignoringKey[V any](get func(*incr.Ctx) V) func(*incr.Ctx, struct{}) V {
	return func(c *incr.Ctx, _ struct{}) V { return get(c) }
}

func (z *ztunnelViews) snapshot(c *incr.Ctx, node proxy.Node, demand Demand) xds.Snapshot {
	site := ambient.Site{Cluster: node.Cluster, Network: node.Network, TrustDomain: z.Config.TrustDomain}
	addresses := z.addresses.Get(c, site)
	if !demand.Wildcard {
		addresses = z.demanded(c, site, addresses, node.NodeName, demand.Names)
	}
	return xds.Snapshot{}.With(ambientapi.AddressType, addresses).With(ambientapi.AuthorizationType, z.policies.Get(c, struct{}{}))
}

// demanded returns what was asked for by name or address, the workloads of those services, and
// every workload of the ztunnel's own node.
func (z *ztunnelViews) demanded(c *incr.Ctx, site ambient.Site, all xds.Set, node string, names []string) xds.Set {
	wanted := xds.Set{}.Edit()
	var want func(name string)
	wantTagged := func(tag string) {
		for name := range z.tagged.Get(c, site, tag).All() {
			want(name)
		}
	}
	want = func(name string) {
		if r, found := all.Get(name); found && !wanted.Has(name) {
			wanted.Put(r)
			if !strings.Contains(name, "//") { // no pod is a service
				wantTagged(serviceTag + name)
			}
		}
	}
	wantTagged(nodeTag + node)
	for _, name := range names {
		if address, err := netip.ParseAddr(strings.TrimPrefix(name, site.Network+"/")); err == nil {
			wantTagged(address.String())
		} else {
			want(name)
		}
	}
	return wanted.Set()
}

func (z *ztunnelViews) address(c *incr.Ctx, site ambient.Site, name string, e entry) *xds.Resource {
	if e.service != nil {
		return e.service.resource
	}
	w := e.subject()
	if w == nil || len(w.Addresses) == 0 && !w.Ambient || e.workload != nil && !z.Registry.Selected(c, w.Ref) {
		return nil
	}
	described := ambient.Workload{Workload: w, UID: name, Locality: z.Registry.Locality(c, w)}
	for key, m := range e.memberships.All() {
		described.Services = append(described.Services, ambient.Membership{Service: key, Ports: m.ports.Slice()})
	}
	if e.workload != nil {
		described.Policies = z.policiesOf(c, e.workload)
	}
	return encode(name, site.Workload(described))
}

// policiesOf names the policies that a workload has to list: those that single it out.
func (z *ztunnelViews) policiesOf(c *incr.Ctx, w *aggregate.Workload) (names []string) {
	for _, policy := range z.Book.Authorization(c, w) {
		if rules.Selective(policy.Rule) {
			names = append(names, policy.Namespace+"/"+ambient.PolicyName(policy.Ref, z.LocalCluster))
		}
	}
	if name := z.peerPolicies().Name(z.Book.Peers(c, w.Ref.Namespace).For(w.Labels)); name != "" {
		names = append(names, name)
	}
	return names
}

func (z *ztunnelViews) peerPolicies() ambient.PeerPolicies {
	return ambient.PeerPolicies{RootNamespace: z.Config.RootNamespace, LocalCluster: z.LocalCluster}
}

func (z *ztunnelViews) authorizationPolicy(c *incr.Ctx, _ struct{}, _ string, policy *rulebook.AuthorizationPolicy) *xds.Resource {
	if !z.Registry.Selected(c, policy.Ref) {
		return nil
	}
	built := authz.Ztunnel(policy.Rule, z.Config.RootNamespace, z.Config.TrustDomains())
	built.Name = ambient.PolicyName(policy.Ref, z.LocalCluster)
	return encode(ambient.PolicyKey(built), built)
}

func (z *ztunnelViews) portModePolicy(c *incr.Ctx, _ struct{}, _ string, policy *rulebook.PeerAuthentication) *xds.Resource {
	a := z.Book.Peers(c, policy.Namespace).Under(policy)
	if !z.Registry.Selected(c, policy.Ref) || !ambient.NeedsOwnPolicy(a) {
		return nil
	}
	built := z.peerPolicies().ByPort(a)
	return encode(ambient.PolicyKey(built), built)
}

func (z *ztunnelViews) gatherPolicies(c *incr.Ctx, all struct{}) xds.Set {
	converted := z.portModes.Get(c, all)
	if z.Book.PeerAuthentications(c).Len() > 0 {
		strict := z.peerPolicies().Strict()
		converted = converted.With(encode(ambient.PolicyKey(strict), strict))
	}
	return flatten(c, layers{z.authorization.Get(c, all), converted})
}
