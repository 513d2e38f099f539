package ztunnel

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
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
		found = append(found, g.address.Get(c, addressKey{site, name})...)
		for workload := range g.tagged.Get(c, site, serviceTag+name).Keys() {
			found = append(found, g.address.Get(c, addressKey{site, workload})...)
		}
	}
	return found
}
