package peerauthn

import (
	"cmp"
	"slices"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry"
)

// A Mode says what a server accepts. Lookups never return UNSET.
type Mode = security.PeerAuthentication_MutualTLS_Mode

// The modes.
const (
	Disable    = security.PeerAuthentication_MutualTLS_DISABLE
	Permissive = security.PeerAuthentication_MutualTLS_PERMISSIVE
	Strict     = security.PeerAuthentication_MutualTLS_STRICT
)

// Peers is the peer authentication of one namespace, for use within one derivation.
type Peers struct {
	ctx       *incr.Ctx
	store     *configstore.Store
	namespace string
	defaults  namespaceDefaults
}

// namespaceDefaults spare most workloads a lookup of their own.
type namespaceDefaults struct {
	mode      Mode // what the namespace's and the mesh's own policies say
	selective bool // some policy of the namespace has a selector
}

var defaults = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, namespace string) namespaceDefaults {
	mode := Permissive
	for _, policy := range namespaceWide(c, s, namespace) {
		mode = cmp.Or(policy.Spec.GetMtls().GetMode(), mode)
	}
	return namespaceDefaults{mode, configstore.HasSelectors[Spec](c, s, namespace)}
}, incr.Same)

// namespaceWide returns the policies without a selector that are in force in a namespace, the mesh's first.
func namespaceWide(c *incr.Ctx, s *configstore.Store, namespace string) (found []*Object) {
	for _, from := range slices.Compact([]string{s.Config.RootNamespace, namespace}) {
		if policy := configstore.NamespaceDefault[Spec](c, s, from); policy != nil {
			found = append(found, policy)
		}
	}
	return found
}

// In returns the peer authentication of a namespace.
func In(c *incr.Ctx, s *configstore.Store, namespace string) Peers {
	return Peers{c, s, namespace, defaults.Get(c, s, namespace)}
}

// For returns what a workload of the namespace accepts.
func (p Peers) For(labels registry.Labels) Authentication { return p.Under(p.selecting(labels)) }

func (p Peers) selecting(labels registry.Labels) *Object {
	if !p.defaults.selective {
		return nil
	}
	return configstore.OldestSelecting[Spec](p.ctx, p.store, p.namespace, labels)
}

// Policies returns those that decide what a workload accepts, the broadest first.
func (p Peers) Policies(labels registry.Labels) []*Object {
	found := namespaceWide(p.ctx, p.store, p.namespace)
	if policy := p.selecting(labels); policy != nil {
		found = append(found, policy)
	}
	return found
}

// Deciding returns the policy that sets the mode of a workload's port, or nil, and that mode.
func (p Peers) Deciding(labels registry.Labels, port uint16) (*Object, Mode) {
	mode := p.For(labels).On(port)
	for _, policy := range slices.Backward(p.Policies(labels)) {
		if cmp.Or(policy.Spec.GetPortLevelMtls()[uint32(port)].GetMode(), policy.Spec.GetMtls().GetMode()) == mode {
			return policy, mode
		}
	}
	return nil, mode
}

// Authentication is what one workload accepts. Equal values mean equal modes.
type Authentication struct {
	Mode   Mode    // on the ports that have no mode of their own
	Policy *Object // set only if it has port-level modes
}

// Under returns what the workloads that a policy selects accept. The policy may be nil.
func (p Peers) Under(policy *Object) Authentication {
	if policy == nil {
		return Authentication{Mode: p.defaults.mode}
	}
	a := Authentication{Mode: cmp.Or(policy.Spec.GetMtls().GetMode(), p.defaults.mode)}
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
