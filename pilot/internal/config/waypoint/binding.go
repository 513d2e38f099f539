package waypoint

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Binding says where callers send an object's traffic. The zero Binding leaves it to go there directly.
type Binding struct {
	Name      registry.Waypoint
	Inherited bool      // the namespace names it
	Waypoint  *Waypoint // nil if there is none of that name
	Fault     Fault     // with one, callers refuse the traffic
}

// Exists reports whether the traffic has to pass a waypoint.
func (b Binding) Exists() bool { return b.Name.Named() }

// Usable reports whether there is a waypoint that will take it.
func (b Binding) Usable() bool { return b.Exists() && b.Fault == "" }

// A Fault is why a waypoint does not take the traffic of an object that names it. It is also the reason of a status condition.
type Fault string

// The faults.
const (
	Missing     Fault = "WaypointMissing"
	Invalid     Fault = "WaypointInvalid"
	NotAllowed  Fault = "AttachmentDenied"
	WrongType   Fault = "UnsupportedTrafficType"
	NotExported Fault = "NotExported"
	NoAddress   Fault = "NoAddress"
	// NotReady is in no [Binding]: callers just find no endpoint.
	NotReady Fault = "WaypointIsNotReady"
)

// A subject is a service or a workload.
type subject struct {
	ref      registry.Ref
	own      registry.Waypoint
	service  *aggregate.Service // nil for a workload
	routable bool               // it has an address by which a waypoint could be asked for it
}

func serviceSubject(c *incr.Ctx, s *configstore.Store, service *aggregate.Service) subject {
	addressed := slices.ContainsFunc(service.Ports, func(p aggregate.Port) bool { return len(p.Addresses)+len(p.Allocated) > 0 })
	chooser := service.WaypointChooser()
	if !service.Owner.Kubernetes() && len(service.Members) > 1 {
		// An entry that has just dropped its label is no longer the chooser, but has the handover.
		for _, member := range service.Members {
			if member == chooser && member.Waypoint != (registry.Waypoint{}) {
				break
			}
			if s.Gateways.Waypoints.Handover(c, member.Ref) != nil {
				return subject{member.Ref, chooser.Waypoint, service, addressed}
			}
		}
	}
	return subject{chooser.Ref, chooser.Waypoint, service, addressed}
}

func workloadSubject(w *aggregate.Workload) subject {
	return subject{ref: w.Ref, own: w.Labels.Waypoint(w.Ref.Namespace), routable: !w.HostNetwork}
}

// ForService returns the binding of the traffic that is addressed to a service.
func ForService(c *incr.Ctx, s *configstore.Store, service *aggregate.Service) Binding {
	if !service.AsksForWaypoint {
		return Binding{}
	}
	return serviceBindings.Get(c, s, service)
}

var serviceBindings = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, service *aggregate.Service) Binding {
	of := serviceSubject(c, s, service)
	return of.bind(c, s, choicesOf(c, s, of.ref, of.own).followed())
}, incr.Same)

// ForWorkload returns the binding of the traffic that is addressed to a workload itself.
func ForWorkload(c *incr.Ctx, s *configstore.Store, w *aggregate.Workload) Binding {
	of := workloadSubject(w)
	if !choose(of.own, s.Registry.NamespaceWaypoint(c, of.ref)).Named() {
		return Binding{}
	}
	return of.bind(c, s, choicesOf(c, s, of.ref, of.own).followed())
}

// bind fails closed, unless the choice cannot have been meant for the subject.
func (of subject) bind(c *incr.Ctx, s *configstore.Store, chosen choice) Binding {
	if !chosen.Named() {
		return Binding{}
	}
	// The calls to a headless Service are addressed to its pods, and those to an alias to its target.
	if !of.routable && (chosen.inherited || of.service == nil || of.service.Owner.Kubernetes()) {
		return Binding{}
	}
	w := Named(c, s, chosen.Waypoint)
	b := Binding{Name: chosen.Waypoint, Inherited: chosen.inherited, Waypoint: w}
	switch {
	case w == nil:
		b.Fault = Missing
	case len(w.admits) == 0 || !w.TakesServices() && !w.TakesWorkloads() && w.For != "none":
		b.Fault = Invalid
	case of.service != nil && !w.TakesServices(), of.service == nil && !w.TakesWorkloads():
		if chosen.inherited {
			return Binding{}
		}
		b.Fault = WrongType
	case !slices.ContainsFunc(w.admits, func(n gatewayapi.Namespaces) bool { return n.Admit(c, s, w.Name.Namespace, of.ref) }):
		b.Fault = NotAllowed
	case !of.routable:
		b.Fault = NoAddress
	case of.service != nil && !w.sees(c, s, of.service):
		b.Fault = NotExported
	}
	return b
}

// sees reports whether a hostname means the same service to the waypoint.
func (w *Waypoint) sees(c *incr.Ctx, s *configstore.Store, service *aggregate.Service) bool {
	own := s.Registry.Resolve(c, service.Hostname, aggregate.Client{Namespace: w.Name.Namespace})
	return own != nil && own.Owner == service.Owner
}

// A Duty is what a waypoint has to do for an object.
type Duty uint8

// The duties.
const (
	None Duty = iota
	Serve
	// Drain is to serve the callers that have yet to leave, and to make them connect anew.
	Drain
)

// DutyToService returns the waypoint's.
func (w *Waypoint) DutyToService(c *incr.Ctx, s *configstore.Store, service *aggregate.Service) Duty {
	return w.dutyTo(c, s, serviceSubject(c, s, service))
}

// DutyToWorkload returns the waypoint's.
func (w *Waypoint) DutyToWorkload(c *incr.Ctx, s *configstore.Store, workload *aggregate.Workload) Duty {
	return w.dutyTo(c, s, workloadSubject(workload))
}

// DutyToNamespace returns the waypoint's to the workloads that follow a namespace which names it, or lately did.
func (w *Waypoint) DutyToNamespace(c *incr.Ctx, s *configstore.Store, name string) Duty {
	handover := s.Gateways.Waypoints.Handover(c, registry.Ref{Kind: registry.KindNamespace, Name: name})
	if handover == nil {
		return Serve
	}
	return w.dutyTo(c, s, subject{ref: registry.Ref{Source: handover.Object.Source, Kind: registry.KindPod, Namespace: name}, routable: true})
}

// FollowsNamespace reports whether a workload has no choice of its own, and has had none lately.
func FollowsNamespace(c *incr.Ctx, s *configstore.Store, w *aggregate.Workload) bool {
	return workloadSubject(w).own == registry.Waypoint{} && s.Gateways.Waypoints.Handover(c, w.Ref) == nil
}

func (w *Waypoint) dutyTo(c *incr.Ctx, s *configstore.Store, of subject) Duty {
	all := choicesOf(c, s, of.ref, of.own)
	leadsHere := func(chosen choice) bool { return chosen.Waypoint == w.Name && of.bind(c, s, chosen).Usable() }
	if leadsHere(all.latest()) || leadsHere(all.followed()) {
		return Serve
	}
	for chosen := range all.former {
		if leadsHere(chosen) {
			return Drain
		}
	}
	return None
}
