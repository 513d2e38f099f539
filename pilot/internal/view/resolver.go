package view

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Resolver looks up hosts for a view. With each lookup it notes the clients that could get another
// answer, so whatever is derived through it alone is safe to share with the views that have this one as their base.
type Resolver struct {
	*Views
	Ctx        *incr.Ctx
	View       *View
	Exceptions *configstore.Exceptions
}

// Resolver returns one for a derivation that has no use for the exceptions.
func (v *Views) Resolver(c *incr.Ctx, view *View) Resolver {
	return Resolver{v, c, view, new(configstore.Exceptions)}
}

func (r Resolver) noteOwners(hostname string) {
	if r.View.Namespace == "" {
		r.Exceptions.Namespaces = append(r.Exceptions.Namespaces, r.Registry.Exceptions(r.Ctx, hostname)...)
	}
}

// Resolve returns the service that owns a hostname, if the view imports it.
func (r Resolver) Resolve(hostname string) *aggregate.Service {
	r.noteOwners(hostname)
	return r.Registry.Resolve(r.Ctx, hostname, r.View.Services)
}

// ResolveTarget returns where traffic goes when a route names a host.
func (r Resolver) ResolveTarget(hostname string) Destination {
	r.noteOwners(hostname)
	return r.destinationOf(r.Registry.ResolveTarget(r.Ctx, hostname, r.View.Services))
}

// wildcardOver returns the narrowest wildcard service that covers a hostname.
func (r Resolver) wildcardOver(hostname string) Destination {
	for _, wildcard := range hostmatch.Wildcards(hostname) {
		r.noteOwners(wildcard)
	}
	return r.destinationOf(r.Registry.WildcardOver(r.Ctx, hostname, r.View.Services))
}

func (r Resolver) virtualService(host configstore.Host) *virtualservice.Object {
	if r.View.Namespace == "" {
		virtualservice.AddExceptions(r.Exceptions, host)
	}
	return virtualservice.For(host, r.View.Rules)
}

// A Destination is a service with the DestinationRule that a view has for it. Either may be nil.
type Destination struct {
	Service *aggregate.Service
	Rule    *destinationrule.Object

	// ViaWaypoint says that the client leaves the endpoints and the rule's settings to the service's waypoint.
	ViaWaypoint bool

	allowance destinationrule.Allowance
}

func (r Resolver) destinationOf(service *aggregate.Service) Destination {
	if service == nil {
		return Destination{}
	}
	return r.destination(service, r.Store.Host(r.Ctx, service.Hostname))
}

func (r Resolver) destination(service *aggregate.Service, host configstore.Host) Destination {
	owner := service.Owner.Ref.Namespace
	if len(r.View.Rules.Labels) == 0 {
		destinationrule.AddExceptions(r.Exceptions, host, owner, r.View.Rules)
	}
	rule := destinationrule.For(host, owner, r.View.Rules)
	if rule != nil {
		r.Exceptions.Labels = slices.Concat(r.Exceptions.Labels, destinationrule.FailoverLabels(rule.Spec), r.Config.LocalityLB.GetFailoverPriority())
	}
	return Destination{
		Service: service, Rule: rule, allowance: destinationrule.AllowanceOf(r.Ctx, r.Store, rule, owner),
		ViaWaypoint: r.View.Client.UsesWaypoints() && waypoint.ForService(r.Ctx, r.Store, service).Exists(),
	}
}
