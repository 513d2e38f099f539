package review

import (
	"cmp"
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// guards are the policies by which a waypoint can refuse the calls to a service, or to workloads.
type guards struct {
	waypoint *waypoint.Waypoint
	refs     []registry.Ref
	byCaller bool // one of them tests who calls
}

func enforced(policies intern.List[*authzpolicy.Object]) []*authzpolicy.Object {
	return slices.DeleteFunc(policies.Slice(), func(policy *authzpolicy.Object) bool { return policy.Spec.DryRun || policy.Spec.Audits() })
}

func (r reviewer) guardsOf(w *waypoint.Waypoint, service *aggregate.Service) guards {
	g := guards{waypoint: w}
	for _, policy := range enforced(waypoint.Policies[authzpolicy.Spec](r.ctx, r.Store, w, service)) {
		g.refs, g.byCaller = append(g.refs, policy.Ref), g.byCaller || testsCaller(policy)
	}
	for policy := range waypoint.Policies[requestauthn.Spec](r.ctx, r.Store, w, service).All() {
		g.refs = append(g.refs, policy.Ref)
	}
	return g
}

// A callee is all that reviewPod needs of a pod, so replicas have equal ones.
type callee struct {
	namespace string
	policies  intern.List[*authzpolicy.Object]
	port      uint16 // zero for any
}

func (r reviewer) calleeOf(pod *aggregate.Workload, port uint16) callee {
	c := callee{namespace: pod.Ref.Namespace, port: port}
	if pod.Ambient || mtls.Capable(pod.Labels) || mtls.Tunnelled(pod.Labels) || pod.Proxyless {
		c.policies = authzpolicy.For(r.ctx, r.Store, pod)
	}
	return c
}

// reviewPod looks at the policies of a pod that a waypoint calls. The subject is what is bound.
func (r reviewer) reviewPod(subject registry.Ref, at guards, pod callee) {
	name := at.waypoint.Name
	self := r.callerOf(name.Namespace, at.waypoint.Account)
	remedy := "move its rules to a policy with targetRefs, and have the pods allow only the principal " + self.principal()
	policies, port := enforced(pod.policies), pod.port
	// exclusive reports whether some policies admit nobody but the waypoint.
	exclusive := func(some ...*authzpolicy.Object) bool {
		return !slices.ContainsFunc(r.others(some, self, pod.namespace), func(other caller) bool { return other.admittedBy(some, port) != no })
	}
	allows := slices.DeleteFunc(slices.Clone(policies), func(policy *authzpolicy.Object) bool { return !isAllow(policy) })
	for _, policy := range policies {
		deciding := []*authzpolicy.Object{policy}
		if isAllow(policy) {
			deciding = allows
		}
		switch {
		case !testsCaller(policy):
		case self.admittedBy(deciding, port) == no:
			r.warn(policy.Ref, "spec.rules", "", "refuses every call through waypoint "+name.String()+": its pods see the waypoint's identity, and not the caller's", remedy)
		case !exclusive(deciding...) && (!isAllow(policy) || !at.byCaller) && r.tellsApart(deciding, self, pod.namespace, port):
			r.warn(policy.Ref, "spec.rules", "", "no longer tells callers apart: behind waypoint "+name.String()+" its pods see the waypoint's identity and address", remedy)
		}
	}
	if len(at.refs) == 0 || len(policies) > 0 && exclusive(policies...) {
		return
	}
	way := "a call to a pod's IP, from outside the mesh, from proxyless gRPC, or from a sidecar that passes it through or is of release 0.1.0"
	if port == 0 {
		way = "a call from anything but an ambient pod"
	}
	r.warn(subject, labelField, name.Name, way+" skips "+at.refs[0].String()+" and the waypoint's other policies",
		"put the pods in the mesh, and select them with an AuthorizationPolicy that allows only the principal "+self.principal())
}

// tellsApart reports whether some policies refuse another caller where they may admit the waypoint, or test an address.
func (r reviewer) tellsApart(policies []*authzpolicy.Object, self caller, namespace string, port uint16) bool {
	own := self.admittedBy(policies, port)
	return slices.ContainsFunc(r.others(policies, self, namespace), func(other caller) bool { return other != caller{} && other.admittedBy(policies, port) < own }) ||
		slices.ContainsFunc(conditionsOf(policies...), func(c authzpolicy.Condition) bool {
			return c.Attribute == authzpolicy.SourceIP || c.Attribute == authzpolicy.RemoteIP
		})
}

// reviewOtherEntrances reports the other ways to a service's pod that have a waypoint's identity, and so pass a policy that allows only that.
func (r reviewer) reviewOtherEntrances(service *aggregate.Service, at guards, pod *aggregate.Workload) {
	if len(at.refs) == 0 {
		return
	}
	if b := waypoint.ForWorkload(r.ctx, r.Store, pod); b.Usable() {
		r.reportSkipped(service, at, r.guardsOf(b.Waypoint, nil), "waypoint "+b.Name.String()+" also takes calls to its pods' IPs")
	}
	for _, other := range r.servicesOf(pod) {
		if b := waypoint.ForService(r.ctx, r.Store, other); b.Usable() {
			r.reportSkipped(service, at, r.guardsOf(b.Waypoint, other), other.Hostname+" has the same pods")
		}
	}
}

func (r reviewer) servicesOf(pod *aggregate.Workload) (services []*aggregate.Service) {
	for _, kind := range []string{registry.KindService, registry.KindServiceEntry} {
		for _, name := range r.Registry.ServedObjects(r.ctx, pod, kind) {
			services = append(services, waypoint.ServicesOf(r.ctx, r.Store, pod.Ref.Namespace, configstore.Target{Kind: kind, Name: name})...)
		}
	}
	return services
}

// reportSkipped reports a way to a service's endpoints on which some of its policies are not among those passed.
func (r reviewer) reportSkipped(service *aggregate.Service, own, passed guards, way string) {
	if i := slices.IndexFunc(own.refs, func(ref registry.Ref) bool { return !slices.Contains(passed.refs, ref) }); i >= 0 {
		r.warn(service.Owner.Ref, labelField, own.waypoint.Name.Name, way+", and those calls skip "+own.refs[i].String(),
			"give the policy that target too, or the Gateway "+passed.waypoint.Name.String())
	}
}

// reviewSelectors reports the policies of a kind whose selector picks a waypoint's own pods.
func reviewSelectors[S any](r reviewer, w *waypoint.Waypoint) {
	pod := &aggregate.Workload{
		Ref:      registry.Ref{Source: w.Ref.Source, Kind: registry.KindPod, Namespace: w.Name.Namespace},
		Workload: &registry.Workload{Labels: registry.Labels{gatewaystate.NameLabel: gatewaystate.LabelValue(w.Name.Name)}},
	}
	for _, e := range w.Endpoints(r.ctx, r.Store) {
		pod = cmp.Or(e.Workload, pod)
	}
	for policy := range configstore.Attached[S](r.ctx, r.Store, pod).All() {
		if len(policy.Attachment().Selector) > 0 {
			r.warn(policy.Ref, "spec.selector", "", "picks the pods of waypoint "+w.Name.String()+", where it has no effect", "name the Gateway or a Service in targetRefs")
		}
	}
}
