package ztunnel

import (
	"github.com/fairway-mesh/fairway/internal/ambientapi/securitypb"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/ambient"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

func allOfKind[S any](store *configstore.Store) func(*incr.Ctx, struct{}) []pmap.Map[*configstore.Object[S]] {
	return alone(func(c *incr.Ctx, _ struct{}) pmap.Map[*configstore.Object[S]] { return configstore.All[S](c, store) })
}

// policiesOf names the policies that a workload has to list: those that single it out.
func (g *Generator) policiesOf(c *incr.Ctx, w *aggregate.Workload) (names []string) {
	server := g.ServerOf(c, w)
	for _, policy := range append(server.Authorization.Slice(), requestauthn.Refusals(server.Tokens.Slice(), requestauthn.Ztunnel)...) {
		if policy.Attachment().Selective() && !policy.Spec.Audits() {
			names = append(names, policy.Namespace+"/"+ambient.PolicyName(policy.Ref, g.LocalCluster))
		}
	}
	if name := g.peerPolicies().Name(server.Authentication); name != "" {
		names = append(names, name)
	}
	return names
}

func (g *Generator) peerPolicies() ambient.PeerPolicies {
	return ambient.PeerPolicies{RootNamespace: g.Config.RootNamespace, LocalCluster: g.LocalCluster}
}

func encodePolicy(policy *securitypb.Authorization) *xds.Resource {
	return resources.Encode(ambient.PolicyKey(policy), policy)
}

func (g *Generator) authorizationPolicy(c *incr.Ctx, _ struct{}, _ string, policy *authzpolicy.Object) resources.List {
	if policy == nil || policy.Spec.Audits() || !g.Registry.Selected(c, policy.Ref) {
		return nil
	}
	built := authz.Ztunnel(authzpolicy.WithoutWaypoint(c, g.Store, policy), g.Config.RootNamespace, authz.Trust{Domains: g.Config.TrustDomains()})
	built.Name = ambient.PolicyName(policy.Ref, g.LocalCluster)
	return resources.List{encodePolicy(built)}
}

func (g *Generator) tokenPolicy(c *incr.Ctx, all struct{}, id string, policy *requestauthn.Object) resources.List {
	return g.authorizationPolicy(c, all, id, requestauthn.Refusal(policy, requestauthn.Ztunnel))
}

// portModePolicy returns the policy that all STRICT workloads share and, if the PeerAuthentication
// treats some ports differently, one of its own.
func (g *Generator) portModePolicy(c *incr.Ctx, _ struct{}, _ string, policy *peerauthn.Object) resources.List {
	policies := resources.List{encodePolicy(g.peerPolicies().Strict())}
	if a := peerauthn.In(c, g.Store, policy.Namespace).Under(policy); g.Registry.Selected(c, policy.Ref) && ambient.NeedsOwnPolicy(a) {
		policies = append(policies, encodePolicy(g.peerPolicies().ByPort(a)))
	}
	return policies
}
