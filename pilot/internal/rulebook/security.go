package rulebook

import (
	"cmp"
	"slices"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/rules"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Mode says what a server accepts. Lookups never return UNSET.
type Mode = security.PeerAuthentication_MutualTLS_Mode

// The modes.
const (
	Disable    = security.PeerAuthentication_MutualTLS_DISABLE
	Permissive = security.PeerAuthentication_MutualTLS_PERMISSIVE
	Strict     = security.PeerAuthentication_MutualTLS_STRICT
)

// Peers is the peer authentication of one namespace.
type Peers struct {
	inherited Mode                  // what the namespace's and the mesh's own policies say
	selective []*PeerAuthentication // the oldest first
}

// Peers returns the peer authentication of a namespace.
func (b *Book) Peers(c *incr.Ctx, namespace string) *Peers { return b.peers.Get(c, namespace) }

func (p *Peers) equal(other *Peers) bool {
	return p.inherited == other.inherited && slices.Equal(p.selective, other.selective)
}

func (b *Book) gatherPeers(c *incr.Ctx, namespace string) *Peers {
	mode := func(policies []*PeerAuthentication) Mode {
		if policy := first(policies, isNamespaceWide); policy != nil {
			return policy.Spec.GetMtls().GetMode()
		}
		return security.PeerAuthentication_MutualTLS_UNSET
	}
	local := b.authentication.get(c, namespace)
	inherited := cmp.Or(mode(local), mode(b.authentication.get(c, b.config.RootNamespace)), Permissive)
	return &Peers{inherited, slices.DeleteFunc(local, isNamespaceWide)}
}

func peerSelector(spec *security.PeerAuthentication) map[string]string {
	return spec.GetSelector().GetMatchLabels()
}

func isNamespaceWide(p *PeerAuthentication) bool { return len(peerSelector(p.Spec)) == 0 }

// PeerPolicies returns those that decide what a workload accepts, the broadest first.
func (b *Book) PeerPolicies(c *incr.Ctx, namespace string, labels registry.Labels) []*PeerAuthentication {
	found := []*PeerAuthentication{
		first(b.authentication.get(c, b.config.RootNamespace), isNamespaceWide),
		first(b.authentication.get(c, namespace), isNamespaceWide),
		b.Peers(c, namespace).selecting(labels),
	}
	return slices.DeleteFunc(slices.Compact(found), func(policy *PeerAuthentication) bool { return policy == nil })
}

// Authentication is what one workload accepts. Equal values mean equal modes.
type Authentication struct {
	Mode   Mode                // on the ports that have no mode of their own
	Policy *PeerAuthentication // set only if it has port-level modes
}

// For returns what a workload of the namespace accepts.
func (p *Peers) For(labels registry.Labels) Authentication { return p.Under(p.selecting(labels)) }

func (p *Peers) selecting(labels registry.Labels) *PeerAuthentication {
	return first(p.selective, func(policy *PeerAuthentication) bool { return labels.Contains(peerSelector(policy.Spec)) })
}

// Under returns what the workloads that a policy selects accept. The policy may be nil.
func (p *Peers) Under(policy *PeerAuthentication) Authentication {
	if policy == nil {
		return Authentication{Mode: p.inherited}
	}
	a := Authentication{Mode: cmp.Or(policy.Spec.GetMtls().GetMode(), p.inherited)}
	if len(policy.Spec.GetPortLevelMtls()) > 0 {
		a.Policy = policy
	}
	return a
}

// On returns the mode of one of the workload's own ports.
func (a Authentication) On(port uint16) Mode {
	if a.Policy == nil {
		return a.Mode
	}
	return cmp.Or(a.Policy.Spec.GetPortLevelMtls()[uint32(port)].GetMode(), a.Mode)
}

// Exceptions returns, sorted, the ports whose mode is not the workload's.
func (a Authentication) Exceptions() (ports []uint16) {
	if a.Policy != nil {
		for port := range a.Policy.Spec.GetPortLevelMtls() {
			if a.On(uint16(port)) != a.Mode {
				ports = append(ports, uint16(port))
			}
		}
	}
	slices.Sort(ports)
	return ports
}

// Authorization returns the policies that apply to a workload: the root namespace's, then its own.
func (b *Book) Authorization(c *incr.Ctx, w *aggregate.Workload) (found []*AuthorizationPolicy) {
	for _, from := range slices.Compact([]string{b.config.RootNamespace, w.Ref.Namespace}) {
		for _, policy := range b.authorization.get(c, from) {
			if b.governs(c, policy, w) {
				found = append(found, policy)
			}
		}
	}
	return found
}

// The labels that the Gateway API puts on a gateway's pods.
const (
	gatewayLabel      = "gateway.networking.k8s.io/gateway-name"
	gatewayClassLabel = "gateway.networking.k8s.io/gateway-class-name"
)

// governs reports whether a policy selects a workload, or is attached to something that it is behind.
func (b *Book) governs(c *incr.Ctx, policy *AuthorizationPolicy, w *aggregate.Workload) bool {
	selector := policy.Spec.GetSelector().GetMatchLabels()
	if w.Labels.Contains(selector) && (len(selector) > 0 || len(policy.Targets) == 0) {
		return true
	}
	return slices.ContainsFunc(policy.Targets, func(target rules.Target) bool {
		switch {
		case target.Kind == "GatewayClass":
			return w.Labels.Contains(registry.Labels{gatewayClassLabel: target.Name})
		case policy.Namespace != w.Ref.Namespace:
			return false
		case target.Kind == "Gateway":
			return w.Labels.Contains(registry.Labels{gatewayLabel: target.Name})
		}
		return b.registry.Serves(c, w, target.Kind, target.Name)
	})
}

// AuthorizationPolicies returns every one, also those outside the discovery selectors.
func (b *Book) AuthorizationPolicies(c *incr.Ctx) pmap.Map[*AuthorizationPolicy] {
	return b.authorization.index.Get(c, everything)
}

// PeerAuthentications returns every one, also those outside the discovery selectors.
func (b *Book) PeerAuthentications(c *incr.Ctx) pmap.Map[*PeerAuthentication] {
	return b.authentication.index.Get(c, everything)
}
