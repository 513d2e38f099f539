package gateway

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

const (
	fieldManager  = "fairway"
	istiodManager = "istio.io/gateway-controller"
	istiodManaged = "istio.io-" // begins each value of managedLabel that an istiod writes
)

func (w *Wanted) claim(o *object) revision.Claim { return w.Owners.Claim(o.Namespace, o.revision) }

// writes reports whether this revision is the Fairway that writes an object, and runs it if it is a Gateway.
func (w *Wanted) writes(o *object) bool { return w.claim(o) != revision.None }

// forObject adds Istio's classes for an object whose label names this revision, since an istiod lets go of it.
func (w *Wanted) forObject(o *object) *Wanted {
	own := *w
	own.ServesIstio = w.ServesIstio || w.claim(o) == revision.ByLabel
	return &own
}

// ownersChanged queues the objects that may have changed hands. Who writes a route or a policy does not depend
// on who runs its Gateway, so no other namespace is concerned.
func (t *term) ownersChanged(before, now *Wanted) {
	reassigned := now.Owners.ReassignedSince(before.Owners)
	if reassigned.Everywhere || before.ServesIstio != now.ServesIstio {
		reassigned = revision.Reassignment{Everywhere: true}
		t.queueClasses()
	}
	for _, kind := range t.kinds {
		for _, o := range kind.objects.In(reassigned.Namespaces, reassigned.Everywhere) {
			t.queue.Add(gatewaystate.Object{Kind: kind.Name, Namespace: o.Namespace, Name: o.Name})
		}
	}
}

// takesOver reports whether a resource is one that an istiod made for a Gateway which a label has since given to this revision.
func (t *term) takesOver(gateway *object, r *resource) bool {
	return r.istiods == gateway.Name && t.wanted.Load().claim(gateway) == revision.ByLabel
}

// managerOf returns the field manager of a Gateway's resources. Istio's classes have istiod's, so that
// whichever of the two takes a Gateway over drops the other's arguments, variables and volumes.
func (t *term) managerOf(gateway *object) string {
	key := gatewaystate.Object{Kind: gatewaystate.KindGateway, Namespace: gateway.Namespace, Name: gateway.Name}
	if desired, found := t.wanted.Load().Objects.Get(key.String()); found && gatewaystate.IsIstios(desired.Controller) {
		return istiodManager
	}
	return fieldManager
}

// keepPortNames leaves a Service's ports the names that they have, such as istiod's, unless two would then share one.
// A renamed port has no endpoints until its EndpointSlices follow, and refuses connections meanwhile.
func keepPortNames(service *corev1.Service, stored map[int32]string) {
	ports, taken := slices.Clone(service.Spec.Ports), map[string]bool{}
	for i, port := range ports {
		ports[i].Name = cmp.Or(stored[port.Port], port.Name)
		taken[ports[i].Name] = true
	}
	if len(taken) == len(ports) {
		service.Spec.Ports = ports
	}
}
