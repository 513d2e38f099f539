package waypoint

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Status says what has become of one hostname's choice of waypoint.
type Status struct {
	Object          registry.Ref
	Bound           bool // callers go through a waypoint that is ready
	Reason, Message string
}

// The reasons of a status besides the faults.
const (
	ReasonAccepted = "WaypointAccepted"
	ReasonPending  = "Pending"
	ReasonDraining = "Draining"
)

// Explain says why a binding has its fault, and how to mend that.
func (b Binding) Explain() (reason, remedy string) {
	name := "waypoint " + b.Name.String()
	switch b.Fault {
	case Missing:
		return "there is no " + name, "create a Gateway of that name with the class " + gatewaystate.FairwayWaypointClass + ", or correct the label"
	case Invalid:
		return name + " is not valid", "give it a listener for HBONE on port 15008, and set " + ForLabel + " to service, workload or all"
	case NotAllowed:
		return name + " does not admit this namespace", "add the namespace to its listener's allowedRoutes"
	case WrongType:
		return name + " is labelled " + ForLabel + "=" + b.Waypoint.For, "change that to all, or name another waypoint"
	case NotExported:
		return "in the namespace of " + name + " the hostname is hidden, or is another object's", "export it to that namespace, or use a waypoint in its own"
	case NoAddress:
		return "it has no address by which " + name + " could be asked for it", "give it one, or the label istio.io/use-waypoint=none; a headless Service's pods need a waypoint for workloads"
	case NotReady:
		return name + " has no pod that is ready", "see the Gateway's status"
	}
	return "", ""
}

// WithReadiness returns the binding with the fault [NotReady], if that is all that is wrong with it.
func (b Binding) WithReadiness(c *incr.Ctx, s *configstore.Store) Binding {
	if b.Usable() && !readiness.Get(c, s, b.Waypoint) {
		b.Fault = NotReady
	}
	return b
}

var readiness = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, w *Waypoint) bool {
	return slices.ContainsFunc(w.Endpoints(c, s), func(e aggregate.Endpoint) bool {
		return e.ServicePort == capture.TunnelPort && e.Health == registry.Healthy
	})
}, incr.Same)

// StatusOf returns that of a service. It has no reason if no waypoint has to do with the service.
func StatusOf(c *incr.Ctx, s *configstore.Store, service *aggregate.Service) Status {
	of := serviceSubject(c, s, service)
	all := choicesOf(c, s, of.ref, of.own)
	b := of.bind(c, s, all.latest()).WithReadiness(c, s)
	var draining string
	for chosen := range all.former {
		if chosen.Waypoint != b.Name && of.bind(c, s, chosen).Usable() {
			draining = "waypoint " + chosen.String() + " still serves the connections that it has"
		}
	}
	status := Status{Object: of.ref}
	switch chosen := all.latest(); {
	// A headless Service or an alias in a namespace with a waypoint is as it should be.
	case !of.routable && chosen.Named() && (!chosen.inherited || !service.Owner.Kubernetes()):
		reason, remedy := Binding{Name: chosen.Waypoint, Fault: NoAddress}.Explain()
		effect := "calls pass no waypoint: "
		if b.Fault != "" {
			effect = "sidecars and gateways refuse the calls, and ambient pods pass no waypoint: "
		}
		status.Reason, status.Message = string(NoAddress), effect+reason+"; "+remedy
	case b.Fault != "":
		reason, remedy := b.Explain()
		status.Reason, status.Message = string(b.Fault), "calls are refused: "+reason+"; "+remedy
	case b.Exists() && all.followed().Waypoint != b.Name:
		status.Reason, status.Message = ReasonPending, "waypoint "+b.Name.String()+" is being configured"
	case draining != "":
		status.Bound, status.Reason, status.Message = b.Exists(), ReasonDraining, draining
	case b.Exists():
		status.Bound, status.Reason, status.Message = true, ReasonAccepted, "calls go through waypoint "+b.Name.String()
	}
	return status
}
