// Package waypoint decides which waypoint takes the traffic of a service or a workload, and which
// policies it enforces for them.
//
//	labels ─► choice, with its [gatewaystate.Handover] ─► [Waypoint] ─► [Binding] for callers
//	                                                              └───► [Duty] of the waypoint
//
// Nothing here is read for an object that neither names a waypoint nor is in a namespace that does.
package waypoint

import (
	"cmp"
	"reflect"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// ForLabel says, on a Gateway or its class, which traffic a waypoint takes.
const ForLabel = "istio.io/waypoint-for"

// A Waypoint is a Gateway of a waypoint's class. Its proxies may be an istiod's.
type Waypoint struct {
	Name     registry.Waypoint
	Ref      registry.Ref
	Class    string
	Hostname string // of its own Service
	Account  string // of its pods
	For      string // the value of [ForLabel]

	admits []gatewayapi.Namespaces // of its valid listeners
}

// TakesServices reports whether it is for the traffic that is addressed to a service.
func (w *Waypoint) TakesServices() bool { return w.For == "service" || w.For == "all" }

// TakesWorkloads reports whether it is for the traffic that is addressed to a pod.
func (w *Waypoint) TakesWorkloads() bool { return w.For == "workload" || w.For == "all" }

// Named returns a waypoint, or nil.
func Named(c *incr.Ctx, s *configstore.Store, name registry.Waypoint) *Waypoint {
	return waypoints.Get(c, s, name)
}

// OfProxy returns the waypoint that a pod is a proxy of, or nil.
func OfProxy(c *incr.Ctx, s *configstore.Store, pod *aggregate.Workload) *Waypoint {
	object := gatewayapi.GatewayLabelled(c, s, pod.Ref.Namespace, pod.Labels[gatewaystate.NameLabel])
	if object == nil {
		return nil
	}
	return Named(c, s, registry.Waypoint{Namespace: object.Namespace, Name: object.Name})
}

var waypoints = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, name registry.Waypoint) *Waypoint {
	object := gatewayapi.Named[*gatewayapi.Gateway](c, s, name.Namespace, name.Name)
	if object == nil || !object.Spec.IsWaypoint() {
		return nil
	}
	w := &Waypoint{
		Name: name, Ref: object.Ref, Class: object.Spec.Class, Account: object.Spec.Account,
		Hostname: s.Registry.ServiceHostname(object.Spec.Service, name.Namespace), For: object.Labels[ForLabel],
	}
	if class := gatewayapi.Named[*gatewayapi.Class](c, s, "", w.Class); class != nil {
		w.For = cmp.Or(w.For, class.Labels[ForLabel])
	}
	w.For = cmp.Or(w.For, "service")
	for _, l := range object.Spec.Listeners {
		if l.Fault == nil {
			w.admits = append(w.admits, l.Namespaces)
		}
	}
	return w
}, func(a, b *Waypoint) bool { return reflect.DeepEqual(a, b) })

// Endpoints returns those of the waypoint's own Service, in every state of health and on every port.
func (w *Waypoint) Endpoints(c *incr.Ctx, s *configstore.Store) []aggregate.Endpoint {
	service := s.Registry.Resolve(c, w.Hostname, aggregate.Client{Namespace: w.Name.Namespace})
	if service == nil {
		return nil
	}
	return s.Registry.Endpoints(c, service)
}
