package inspect

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A namer finds the objects behind the steps of one hop. It has no say in what happens there.
type namer struct {
	*directory
	role    Role
	peer    *peer
	client  aggregate.Client
	sidecar *sidecarscope.Object
	origins map[*served.VirtualHost][]*routemodel.Origin

	// At a waypoint: itself, and the service whose listener has the request, if it is not a workload's.
	waypoint *waypoint.Waypoint
	service  *aggregate.Service
}

func (f *follower) namerOf(role Role, p *peer) *namer {
	n := &namer{directory: f.directory, role: role, peer: p, origins: map[*served.VirtualHost][]*routemodel.Origin{}}
	if p != nil {
		n.client.Namespace = p.Ref.Namespace
	}
	if role == RoleClientSidecar || role == RoleServerSidecar {
		n.sidecar = sidecarscope.For(f.ctx, f.Store, p.Ref.Namespace, p.Labels)
		n.client.Imports = sidecarscope.ScopeOf(f.ctx, f.Store, n.sidecar, p.Ref.Namespace).Imports
	}
	if role == RoleWaypoint {
		n.waypoint = waypoint.OfProxy(f.ctx, f.Store, p.Workload)
	}
	return n
}

// guards returns the policies that the hop enforces.
func (n *namer) guards() view.Server {
	if n.waypoint == nil {
		return n.ServerOf(n.ctx, n.peer.Workload)
	}
	return view.Server{
		Authorization: waypoint.Policies[authzpolicy.Spec](n.ctx, n.Store, n.waypoint, n.service),
		Tokens:        waypoint.Policies[requestauthn.Spec](n.ctx, n.Store, n.waypoint, n.service),
	}
}

// maxSkipped is how many of the routes that did not match are listed: the last ones.
const maxSkipped = 20

func (n *namer) steps(in []served.Step) (steps []Step) {
	for i, s := range in {
		switch over := i+maxSkipped < len(in) && in[i+maxSkipped].Stage == served.StageSkipped; {
		case s.Stage == served.StageSkipped && over && s.Route == 0:
			steps = append(steps, Step{Stage: s.Stage})
			fallthrough
		case s.Stage == served.StageSkipped && over:
			steps[len(steps)-1].Text = fmt.Sprint("the first ", s.Route+1, " of the routes")
		case s.Stage == served.StageRoute && s.Shares != nil && n.role == RoleServerSidecar: // it has only the one way
		case s.Stage == served.StageHost && n.role == RoleWaypoint: // its listener has only the one
		default:
			steps = append(steps, n.step(s))
		}
	}
	return steps
}

func (n *namer) step(in served.Step) Step {
	s := Step{Stage: in.Stage, Text: in.Text}
	name := func(origin *routemodel.Origin) {
		if origin != nil {
			s.Objects, s.Field = []registry.Ref{origin.Object}, origin.Field
		}
	}
	switch {
	case in.Stage == served.StageListener:
		s.Text, s.Objects = hideUnassigned(s.Text), n.listenerObjects(in)
	case in.Stage == served.StageTLS && n.role == RoleGateway:
		s.Objects = n.listenerObjects(in)
	case in.Stage == served.StageTLS && n.role != RoleWaypoint:
		if policy, mode := peerauthn.In(n.ctx, n.Store, n.peer.Ref.Namespace).Deciding(n.peer.Labels, in.Port); policy != nil {
			s.Text, s.Objects = fmt.Sprintf("%s (%s)", s.Text, mode), []registry.Ref{policy.Ref}
		}
	case in.Stage == served.StageToken:
		s.Objects = n.tokenPolicies(in.Issuer)
	case in.Stage == served.StagePolicy:
		s.Objects, s.Field = n.policies(in)
	case in.Stage == served.StageHost:
		s.Text, s.Objects = n.host(in)
	case in.Host != nil:
		if n.origins[in.Host] == nil {
			n.origins[in.Host] = originsOf(in.Host.Routes, n.routesFor(in).HTTP, false)
		}
		name(n.origins[in.Host][in.Route])
	case in.Shares != nil:
		name(n.originOfConnection(n.routesFor(in), n.client, served.Connection{Address: in.Address, SNI: in.SNI}, in.Shares))
	}
	return s
}

// hideUnassigned is [shown] for the name of a listener.
func hideUnassigned(text string) string {
	address, rest, _ := strings.Cut(text, "_")
	return strings.TrimSuffix(shown(address)+"_"+rest, "_")
}

func (n *namer) listenerObjects(in served.Step) (refs []registry.Ref) {
	if strings.HasPrefix(in.Listener, waypointPrefix) {
		n.service = n.Registry.Resolve(n.ctx, hostnameOf(in.Listener), n.client)
		if n.service != nil {
			return []registry.Ref{n.service.Owner.Ref}
		}
	}
	if n.waypoint != nil {
		return []registry.Ref{n.waypoint.Ref}
	}
	if n.role == RoleGateway {
		for _, server := range n.serversFor(in.Port, in.SNI) {
			refs = append(refs, server.Owner)
		}
		return slices.Compact(refs)
	}
	if n.role == RoleClientSidecar && n.sidecar != nil || len(sidecarscope.SpecOf(n.sidecar).GetIngress()) > 0 {
		return []registry.Ref{n.sidecar.Ref}
	}
	return nil
}

func (n *namer) host(in served.Step) (text string, refs []registry.Ref) {
	if n.role == RoleGateway {
		for _, server := range n.serversFor(in.Port, in.Host.Name) {
			refs = append(refs, server.Owner)
		}
		return in.Text, slices.Compact(refs)
	}
	if slices.Contains(in.Host.Domains, "*") && !strings.Contains(in.Text, ":") {
		return "none that the proxy knows", nil
	}
	if service := n.Registry.Resolve(n.ctx, hostnameIn(in.Host.Name), n.client); service != nil {
		refs = []registry.Ref{service.Owner.Ref}
	}
	return in.Text, refs
}

func (n *namer) tokenPolicies(issuer string) (refs []registry.Ref) {
	var all []registry.Ref
	for policy := range n.guards().Tokens.All() {
		all = append(all, policy.Ref)
		if slices.ContainsFunc(policy.Spec.GetJwtRules(), func(rule *security.JWTRule) bool { return rule.GetIssuer() == issuer }) {
			refs = append(refs, policy.Ref)
		}
	}
	if len(refs) == 0 {
		return all
	}
	return refs
}

// policies returns the one whose rule matches or, where no ALLOW rule does, all that might have.
func (n *namer) policies(in served.Step) (refs []registry.Ref, field string) {
	for policy := range n.guards().Authorization.All() {
		allows := policy.Spec.GetAction() == security.AuthorizationPolicy_ALLOW && !policy.Spec.DryRun
		if in.Unmet != nil && allows || policy.Namespace == in.Policy.Namespace && policy.Name == in.Policy.Name {
			refs = append(refs, policy.Ref)
		}
	}
	if len(refs) == 1 && in.Unmet == nil && in.Policy.Rule >= 0 {
		field = "spec.rules[" + strconv.Itoa(in.Policy.Rule) + "]"
	}
	for policy := range n.guards().Tokens.All() {
		if policy.Namespace == in.Policy.Namespace && requestauthn.RefusalPrefix+policy.Name == in.Policy.Name {
			refs = append(refs, policy.Ref)
		}
	}
	return refs, field
}

// backend describes the cluster of an exit.
func (n *namer) backend(exit served.Exit) (steps []Step) {
	name, ok := cluster.ParseName(exit.Cluster)
	if !ok {
		return nil
	}
	n.learn(name)
	service := n.Registry.ResolveTarget(n.ctx, name.Hostname, n.client)
	switch {
	case service == nil || n.role == RoleKubeProxy || n.role == RoleClientZtunnel:
	case n.bindingFor(n.peer, service).Exists():
		steps = []Step{stepOf(n.bindingFor(n.peer, service))}
	default:
		client := configstore.Client{Namespace: n.client.Namespace, Labels: n.peer.Labels, Imports: n.client.Imports}
		if client.Imports == nil {
			client.Imports = sidecarscope.ScopeOf(n.ctx, n.Store, nil, client.Namespace).Imports
		}
		host, owner := n.Store.Host(n.ctx, service.Hostname), service.Owner.Ref.Namespace
		merged := destinationrule.For(host, owner, client)
		for _, rule := range destinationrule.Applying(host, owner, client) {
			if effect := effectOn(name.Subset, rule, merged); effect != "" {
				steps = append(steps, Step{Stage: served.StageBackend, Text: effect, Objects: []registry.Ref{rule.Ref}})
			}
		}
	}
	if len(exit.Idle) > 0 {
		steps = append(steps, Step{Stage: served.StageBackend, Text: n.idle(exit.Idle)})
	}
	return steps
}

// effectOn says what one of the rules that are merged does to a subset, if anything.
func effectOn(subset string, rule, merged *destinationrule.Object) string {
	var effects []string
	for _, own := range rule.Spec.GetSubsets() {
		if own.GetName() == subset && slices.Contains(merged.Spec.GetSubsets(), own) {
			effects = append(effects, "defines the subset")
		}
	}
	if policy := rule.Spec.GetTrafficPolicy(); policy != nil && policy == merged.Spec.GetTrafficPolicy() {
		effects = append(effects, "sets the traffic policy")
	}
	return strings.Join(effects, " and ")
}

func (n *namer) idle(endpoints []served.Endpoint) string {
	const listed = 5
	var names []string
	for _, e := range endpoints[:min(len(endpoints), listed)] {
		name := shown(e.Address)
		if at, err := netip.ParseAddrPort(e.Address); err == nil && n.at(at.Addr()) != nil {
			name = cmp.Or(n.at(at.Addr()).Ref.Name, name)
		}
		why := " (not ready)"
		if e.Ready {
			why = " (for failover)"
		}
		names = append(names, name+why)
	}
	if len(endpoints) > listed {
		names = append(names, fmt.Sprint("and ", len(endpoints)-listed, " more"))
	}
	return "leaves out " + strings.Join(names, ", ")
}
