package gateway

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/secret"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

// clusterNames are the clusters that some routes lead to, by their string form.
type clusterNames = pmap.Map[cluster.Name]

// A clusterCount keeps a cluster for as long as anything names it. The zero clusterCount is empty.
type clusterCount struct {
	counts map[cluster.Name]int
	named  pmap.Editor[cluster.Name]
}

func (n *clusterCount) replace(old, current []cluster.Name) {
	if n.counts == nil {
		n.counts = map[cluster.Name]int{}
	}
	for _, name := range current {
		n.counts[name]++
		if n.counts[name] == 1 {
			n.named.Set(name.String(), name)
		}
	}
	for _, name := range old {
		n.counts[name]--
		if n.counts[name] == 0 {
			delete(n.counts, name)
			n.named.Delete(name.String())
		}
	}
}

// follow is replace for sets, at the cost of what differs.
func (n *clusterCount) follow(old, current clusterNames) {
	for change := range pmap.Diff(old, current) {
		switch {
		case !change.HadOld:
			n.replace(nil, []cluster.Name{change.New})
		case !change.HasNew:
			n.replace([]cluster.Name{change.Old}, nil)
		}
	}
}

func (n *clusterCount) names() clusterNames { return n.named.Map() }

type clusterResources struct {
	builtCluster
	assignment *xds.Resource
}

type clusterSets struct{ clusters, assignments, secrets xds.Set }

func (g *Generator) newClusterFold() *incr.Fold[proxyContext, cluster.Name, clusterResources, clusterSets] {
	return incr.NewFold(g.Graph, incr.FoldSpec[proxyContext, cluster.Name, clusterResources, clusterSets]{
		Items: func(c *incr.Ctx, p proxyContext) []clusterNames {
			return []clusterNames{g.tables.Get(c, p.site).clusters, g.listeners.Get(c, p.listenerKey).clusters}
		},
		Map:   g.resourcesOfCluster,
		Equal: func(a, b clusterResources) bool { return a.equal(b.builtCluster) && a.assignment.Equal(b.assignment) },
		Reducer: func(proxyContext) func([]incr.Delta[clusterResources]) clusterSets {
			var clusters, assignments, secrets resources.Counted
			return func(deltas []incr.Delta[clusterResources]) clusterSets {
				clusters = resources.Update(clusters, deltas, func(r clusterResources) resources.List { return resources.Optional(r.cluster) })
				assignments = resources.Update(assignments, deltas, func(r clusterResources) resources.List { return resources.Optional(r.assignment) })
				secrets = resources.Update(secrets, deltas, func(r clusterResources) resources.List { return r.secrets })
				return clusterSets{clusters.Set, assignments.Set, secrets.Set}
			}
		},
	})
}

func (g *Generator) resourcesOfCluster(c *incr.Ctx, p proxyContext, id string, name cluster.Name) clusterResources {
	to := g.Resolver(c, p.located).ResolveTarget(name.Hostname)
	if to.Service == nil {
		return clusterResources{}
	}
	upstream := g.UpstreamOf(p.located, to).On(p.node)
	built := g.built.Get(c, builtKey{p.view, to, upstream, name, p.holder, p.clientCertificate})
	if built.closed {
		return clusterResources{builtCluster: built}
	}
	return clusterResources{built, g.Assignments(c, upstream).Named(id)}
}

// A builtKey is all that one cluster depends on. Its endpoints are not among it.
type builtKey struct {
	view              *view.View
	to                view.Destination
	upstream          view.Upstream
	name              cluster.Name
	holder            secret.Holder
	clientCertificate credential.Name
}

type builtCluster struct {
	cluster *xds.Resource
	secrets resources.List
	closed  bool
}

func (b builtCluster) equal(other builtCluster) bool {
	return b.cluster.Equal(other.cluster) && b.secrets.Equal(other.secrets)
}

func (g *Generator) buildCluster(c *incr.Ctx, key builtKey) builtCluster {
	spec, found := g.Resolver(c, key.view).Spec(key.to, key.name.Port, key.name.Subset)
	if !found {
		return builtCluster{}
	}
	refs, faulty := spec.Secrets(), false
	if policy := gatewayapi.BackendTLSFor(c, g.Store, key.to.Service, key.name.Port); policy != nil {
		spec.BackendTLS, refs = origination(policy, key.clientCertificate)
		faulty = policy.Fault != nil && !policy.Fault.Pending()
	}
	secrets, usable := g.Secrets(c, key.holder, refs)
	spec.Closed = faulty || !usable
	if spec.Discovery() == cluster.Nowhere {
		return builtCluster{cluster: g.BuildCluster(c, key.upstream, spec), closed: true}
	}
	return builtCluster{cluster: g.BuildCluster(c, key.upstream, spec), secrets: secrets}
}

// origination returns the TLS that a BackendTLSPolicy asks for, and its secrets.
func origination(policy *gatewayapi.BackendTLS, clientCertificate credential.Name) (*mtls.Origination, []secret.Ref) {
	var named secret.Client
	o := &mtls.Origination{SNI: policy.SNI, Names: slices.Concat(policy.DNSNames, policy.URIs), Roots: mtls.SystemRoots}
	if !policy.System {
		named.Roots = secret.Roots(policy.CAs)
		o.Roots = mtls.FromControlPlane(named.Roots)
	}
	if clientCertificate != (credential.Name{}) {
		named.Pair = secret.Pair(clientCertificate)
		o.Certificate = mtls.FromControlPlane(named.Pair)
	}
	return o, named.Refs()
}
