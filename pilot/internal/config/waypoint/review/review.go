// Package review finds what keeps a waypoint from doing its job: bindings with a fault, ways round its
// policies, and rules that mean something else behind it. It reads all that names a waypoint, so it is for
// `fairway check`, and not for every change.
package review

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A reviewer collects the problems of one query.
type reviewer struct {
	*configstore.Store
	ctx      *incr.Ctx
	problems map[registry.Ref][]registry.Problem
}

// AddProblems adds those of a mesh. It does not modify the lists that the map has.
func AddProblems(c *incr.Ctx, s *configstore.Store, problems map[registry.Ref][]registry.Problem) {
	r := reviewer{s, c, problems}
	bound := map[string]*aggregate.Service{}
	var addressed []*aggregate.Service // the entries among them that declare addresses
	for _, service := range Services(c, s) {
		r.reviewService(service)
		if !waypoint.ForService(c, s, service).Usable() {
			continue
		}
		bound[service.Hostname] = service
		if !service.Owner.Kubernetes() && slices.ContainsFunc(service.Ports, func(p aggregate.Port) bool { return len(p.Addresses) > 0 }) {
			addressed = append(addressed, service)
		}
	}
	r.reviewOverlaps(addressed)
	if len(bound) > 0 {
		r.reviewCallersRules(bound)
	}
	for _, gateway := range configstore.ByKey[*gatewayapi.Gateway](c, s, gatewayapi.WaypointsKey) {
		if w := waypoint.Named(c, s, registry.Waypoint{Namespace: gateway.Namespace, Name: gateway.Name}); w != nil {
			reviewSelectors[authzpolicy.Spec](r, w)
			reviewSelectors[requestauthn.Spec](r, w)
		}
	}
	reviewed := map[registry.Ref]bool{}
	workloads := Workloads(c, s)
	r.reviewTakenAddresses(addressed, workloads)
	for _, w := range workloads {
		// Replicas have the same problems.
		if owner := (registry.Ref{Kind: w.Ref.Kind, Namespace: w.Ref.Namespace, Name: cmp.Or(w.Owner, w.Ref.Name)}); !reviewed[owner] {
			reviewed[owner] = true
			r.reviewWorkload(w)
		}
	}
}

// Services returns those that name a waypoint, or whose namespace does, by hostname.
func Services(c *incr.Ctx, s *configstore.Store) (services []*aggregate.Service) {
	var hostnames []string
	for _, set := range waypoint.Candidates(c, s, gatewaystate.AnyWaypoint) {
		hostnames = slices.AppendSeq(hostnames, set.Keys())
	}
	slices.Sort(hostnames)
	for _, hostname := range slices.Compact(hostnames) {
		for _, d := range s.Registry.Definitions(c, hostname) {
			if service := waypoint.ServiceOf(c, s, d, hostname); service != nil && service.Owner == d && service.AsksForWaypoint {
				services = append(services, service)
			}
		}
	}
	return services
}

// Workloads returns those whose own addresses have a binding, by name.
func Workloads(c *incr.Ctx, s *configstore.Store) (workloads []*aggregate.Workload) {
	for _, set := range waypoint.CandidateWorkloads(c, s, gatewaystate.AnyWaypoint) {
		for _, candidate := range set.All() {
			if w := s.Registry.Workload(c, candidate.Ref); w != nil && s.Registry.Selected(c, w.Ref) && waypoint.ForWorkload(c, s, w).Exists() {
				workloads = append(workloads, w)
			}
		}
	}
	slices.SortFunc(workloads, func(a, b *aggregate.Workload) int { return a.Ref.Compare(b.Ref) })
	return slices.Compact(workloads)
}

const labelField = "metadata.labels.istio.io/use-waypoint"

func (r reviewer) add(ref registry.Ref, p registry.Problem) {
	if !slices.Contains(r.problems[ref], p) {
		r.problems[ref] = append(slices.Clip(r.problems[ref]), p)
	}
}

func (r reviewer) warn(ref registry.Ref, field, value, reason, remedy string) {
	r.add(ref, registry.Problem{Severity: registry.Warning, Field: field, Value: value, Reason: reason, Remedy: remedy})
}

// reportFault reports that of a binding on the object that has the label.
func (r reviewer) reportFault(ref registry.Ref, b waypoint.Binding) {
	if b.Usable() && !gatewayapi.InFile(b.Waypoint.Ref) { // files say nothing of what runs
		b = b.WithReadiness(r.ctx, r.Store)
	}
	if b.Fault == "" {
		return
	}
	if b.Inherited && b.Fault != waypoint.NotExported {
		ref = registry.Ref{Source: ref.Source, Kind: registry.KindNamespace, Name: ref.Namespace}
	}
	reason, remedy := b.Explain()
	r.add(ref, registry.Problem{Severity: registry.Invalid, Field: labelField, Value: b.Name.Name, Reason: "calls are refused: " + reason, Remedy: remedy})
}

func (r reviewer) reviewService(service *aggregate.Service) {
	chooser, b := service.WaypointChooser(), waypoint.ForService(r.ctx, r.Store, service)
	ref := chooser.Ref
	if status := waypoint.StatusOf(r.ctx, r.Store, service); status.Reason == string(waypoint.NoAddress) {
		problem := registry.Problem{Severity: registry.Warning, Field: labelField, Value: chooser.Waypoint.Name, Reason: status.Message}
		if b.Fault != "" {
			problem.Severity = registry.Invalid
		}
		r.add(ref, problem)
		return
	}
	r.reportFault(ref, b)
	for _, member := range service.Members {
		if member.Waypoint != (registry.Waypoint{}) && member.Waypoint != chooser.Waypoint {
			r.warn(member.Ref, labelField, member.Waypoint.Name, "has no effect on "+service.Hostname+", where "+ref.String()+" decides", "give both the same label")
		}
	}
	if !b.Exists() && service.Owner.Headless() {
		r.reviewHeadless(service)
	}
	if !b.Usable() {
		return
	}
	r.reviewAddresses(service)
	for _, port := range service.Ports {
		if tls := gatewayapi.BackendTLSFor(r.ctx, r.Store, service, port.Number); tls != nil && port.Protocol != registry.ProtocolTLS && port.Protocol != registry.ProtocolTCP {
			r.warn(ref, labelField, b.Name.Name, fmt.Sprintf("%s has gateways send TLS to port %d, in which the waypoint can read no request", tls.Policy, port.Number),
				"originate TLS with a DestinationRule instead, or declare the port as TLS")
		}
	}
	r.reviewRoutes(service, b.Waypoint)
	at := r.guardsOf(b.Waypoint, service)
	reviewed := map[callee]bool{}
	for _, e := range r.Registry.Endpoints(r.ctx, service) {
		if e.Workload == nil {
			continue
		}
		if pod := r.calleeOf(e.Workload, e.Port); !reviewed[pod] {
			reviewed[pod] = true
			r.reviewPod(ref, at, pod)
		}
		r.reviewOtherEntrances(service, at, e.Workload)
	}
}

// reviewHeadless reports a Service whose calls skip the policies that its namespace's waypoint has for all that it serves.
func (r reviewer) reviewHeadless(service *aggregate.Service) {
	ref := service.Owner.Ref
	w := waypoint.Named(r.ctx, r.Store, r.Registry.NamespaceWaypoint(r.ctx, ref))
	if w == nil {
		return
	}
	unbound := func(e aggregate.Endpoint) bool {
		return e.Workload != nil && !waypoint.ForWorkload(r.ctx, r.Store, e.Workload).Exists()
	}
	if at := r.guardsOf(w, service); len(at.refs) > 0 && slices.ContainsFunc(r.Registry.Endpoints(r.ctx, service), unbound) {
		r.warn(ref, "spec.clusterIP", "None", "its calls are addressed to pods, so they pass no waypoint, and skip "+at.refs[0].String(),
			"label the Gateway "+w.Name.String()+" "+waypoint.ForLabel+"=all, or this Service istio.io/use-waypoint=none if that is meant")
	}
}

func (r reviewer) reviewWorkload(w *aggregate.Workload) {
	b := waypoint.ForWorkload(r.ctx, r.Store, w)
	r.reportFault(w.Ref, b)
	if !b.Usable() {
		return
	}
	at := r.guardsOf(b.Waypoint, nil)
	r.reviewPod(w.Ref, at, r.calleeOf(w, 0))
	for _, service := range r.servicesOf(w) {
		if len(at.refs) > 0 && !service.Owner.Headless() && !waypoint.ForService(r.ctx, r.Store, service).Exists() {
			r.warn(service.Owner.Ref, labelField, "", "its pods have waypoint "+b.Name.String()+", but the calls to this service pass none, and skip "+at.refs[0].String(),
				"have it name that waypoint too, and label the Gateway "+waypoint.ForLabel+"=all")
		}
	}
}
