package ztunnel

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/ambient"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
)

// A ztunnel in on-demand mode is sent the workloads of its own node, and what it asks for.

type addressKey struct {
	site ambient.Site
	name string
}

type nodeKey struct {
	site ambient.Site
	node string
}

func (g *Generator) workloadsOn(c *incr.Ctx, key nodeKey) pmap.Map[entry] {
	return g.tagged.Get(c, key.site, nodeTag+key.node)
}

func subscribedNames(c *incr.Ctx, p *view.Proxy) pmap.Map[bool] {
	return p.Subscription(c, ambientapi.AddressType).Names
}

// answer returns what has a name or an address and, if that is a service, its workloads.
func (g *Generator) answer(c *incr.Ctx, p *view.Proxy, asked string, _ bool) (found resources.List) {
	site, names := g.siteOf(p), []string{asked}
	if address, err := netip.ParseAddr(strings.TrimPrefix(asked, site.Network+"/")); err == nil {
		names = slices.Collect(g.tagged.Get(c, site, address.String()).Keys())
	}
	for _, name := range names {
		found = slices.Concat(found, g.withWorkloads(c, site, name), g.waypointOf(c, site, g.entries.Get(c, site, name)))
	}
	return found
}

func (g *Generator) withWorkloads(c *incr.Ctx, site ambient.Site, name string) resources.List {
	found := slices.Clip(g.address.Get(c, addressKey{site, name}))
	for workload := range g.tagged.Get(c, site, serviceTag+name).Keys() {
		found = append(found, g.address.Get(c, addressKey{site, workload})...)
	}
	return found
}

// waypointOf returns the Service and the pods of an entry's waypoint, which ztunnel never asks for.
func (g *Generator) waypointOf(c *incr.Ctx, site ambient.Site, e entry) resources.List {
	var name string
	if e.service != nil {
		name = e.service.waypoint
	} else if e.workload != nil {
		name = serviceOfWaypoint(waypoint.ForWorkload(c, g.Store, e.workload))
	}
	if name == "" {
		return nil
	}
	return g.withWorkloads(c, site, name)
}

// serviceOfWaypoint returns the name of its resource, or "" if the binding leads to none.
func serviceOfWaypoint(b waypoint.Binding) string {
	if !b.Usable() {
		return ""
	}
	return b.Name.Namespace + "/" + b.Waypoint.Hostname
}
