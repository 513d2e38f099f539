package view

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/serviceroute"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// virtualServiceAtWaypoint returns the one that a service's waypoint applies, and its callers therefore must not.
func (r Resolver) virtualServiceAtWaypoint(service *aggregate.Service) *virtualservice.Object {
	at := waypoint.ForService(r.Ctx, r.Store, service).Name
	return waypoint.VirtualService(r.Store.Host(r.Ctx, service.Hostname), service, at.Namespace)
}

// waypointBackends returns the pods of a service's waypoint, or none if the binding has a fault.
func (v *Views) waypointBackends(c *incr.Ctx, key upstreamKey) cluster.Backends {
	backends := cluster.Backends{From: key.topology()}
	if binding := waypoint.ForService(c, v.Store, key.Service); binding.Usable() {
		backends.Endpoints = binding.Waypoint.Endpoints(c, v.Store)
	}
	return backends
}

// A Consumer is the routing of a service for the callers of one namespace, which has routes of its own for it.
type Consumer struct {
	Namespace string
	Routing
}

// ConsumersOf returns those that a waypoint applies in place of a routing's own rules.
func (r Resolver) ConsumersOf(routing Routing) intern.List[Consumer] {
	var consumers []Consumer
	host, rival := r.Store.Host(r.Ctx, routing.Hostname), routing.VirtualService
	routing.VirtualService, routing.destinations = nil, intern.Of([]namedDestination{{routing.Hostname, routing.Target}})
	for _, namespace := range serviceroute.Consumers(host) {
		routing.Routes = serviceroute.OfConsumer(host, routing.Service, namespace, rival, serviceroute.AtWaypoint)
		if routing.Routes != nil {
			consumers = append(consumers, Consumer{namespace, routing})
		}
	}
	return intern.Of(consumers)
}
