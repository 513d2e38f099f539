package view

import (
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/secret"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/xds"
)

// A ProviderKey is the providers that a proxy calls, and all that their clusters depend on.
type ProviderKey struct {
	View     *View
	Node     string
	Services intern.List[meshconfig.ProviderService]
	Holder   secret.Holder // only a gateway's: a sidecar gets its secrets by its DestinationRules
}

// ProviderSets are what a proxy needs to call its providers.
type ProviderSets struct{ Clusters, Assignments, Secrets xds.Set }

// ProviderResources returns a cluster for every provider. It is empty if the service cannot be reached,
// so Envoy accepts the listeners that name it, and none of them changes when the service comes or goes.
func (v *Views) ProviderResources(c *incr.Ctx, key ProviderKey) ProviderSets {
	if key.Services == (intern.List[meshconfig.ProviderService]{}) {
		return ProviderSets{}
	}
	return v.providers.Get(c, key)
}

func (v *Views) gatherProviders(c *incr.Ctx, key ProviderKey) (sets ProviderSets) {
	for named := range key.Services.All() {
		one := providerKey{named: named, client: key.View.Client, holder: key.Holder}
		if !named.ByDNS {
			if service := v.Store.ProviderService(c, named, key.View.Namespace, key.View.Topology.Cluster); service != nil {
				one.upstream = v.UpstreamOf(key.View, v.Resolver(c, key.View).destinationOf(service)).On(key.Node)
			}
		}
		built := v.provider.Get(c, one)
		sets = ProviderSets{sets.Clusters.With(built.cluster), sets.Assignments.With(built.assignments...), sets.Secrets.With(built.secrets...)}
	}
	return sets
}

// A providerKey names no view, so all proxies that reach a provider in the same way share its resources.
type providerKey struct {
	named    meshconfig.ProviderService
	upstream Upstream // zero without a service
	client   cluster.Client
	holder   secret.Holder
}

type providerResources struct {
	cluster              *xds.Resource
	assignments, secrets resources.List
}

func (r providerResources) equal(other providerResources) bool {
	return r.cluster.Equal(other.cluster) && r.assignments.Equal(other.assignments) && r.secrets.Equal(other.secrets)
}

func (v *Views) buildProvider(c *incr.Ctx, key providerKey) (r providerResources) {
	name, to := key.named.Cluster(), key.upstream.assignments
	if key.named.ByDNS {
		return providerResources{cluster: resources.Encode(name, cluster.ProviderByDNS(key.named, v.Config, key.client))}
	}
	if to.Service == nil || to.Service.Port(key.named.Port) == nil {
		return providerResources{cluster: resources.Encode(name, &clusterv3.Cluster{Name: name})}
	}
	spec, _ := to.upstream(v.Config, key.client).Spec(key.named.Port, "")
	if key.client.Gateway {
		var usable bool
		r.secrets, usable = v.Secrets(c, key.holder, spec.Secrets())
		spec.Closed = !usable
	}
	built, assignment := spec.ForProvider(key.named).Provider(v.Registry.Identities(c, to.Service), v.backends(c, to))
	r.cluster = resources.Encode(name, built)
	if assignment != nil {
		r.assignments = resources.List{resources.Encode(name, assignment)}
	}
	return r
}
