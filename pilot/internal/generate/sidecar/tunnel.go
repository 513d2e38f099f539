package sidecar

import (
	"net/netip"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

// acceptsTunnels reports whether a sidecar ends HBONE. It goes by the label, as its callers do.
func acceptsTunnels(context view.Context) bool {
	return context.View.Client.HBONE && mtls.Tunnelled(context.Workload.Labels) && !context.Workload.Ambient
}

// addTunnelStart adds what a sidecar needs to reach ambient pods. It goes with the inbound config, which
// every sidecar has whatever it calls.
func (g *Generator) addTunnelStart(in *inbound) {
	start := g.TunnelStart()
	if g.dialled == nil {
		l := hbone.DialledOriginator(cluster.DestinationKey, cluster.Passthrough)
		g.dialled = resources.Encode(l.GetName(), l)
	}
	in.listeners = in.listeners.With(g.dialled)
	for _, r := range start.Clusters.All() {
		in.clusters = in.clusters.With(r)
	}
	for _, r := range start.Listeners.All() {
		in.listeners = in.listeners.With(r)
	}
}

// addTunnelled adds the part of accepting HBONE that replicas share.
func (g *Generator) addTunnelled(in *inbound, key inboundKey, server listener.Server) {
	listeners, opaquePorts := g.listeners.With(key.own).Tunnelled(server, key.ports.Slice(), key.redirected)
	for _, l := range listeners {
		in.listeners = in.listeners.With(resources.Encode(l.GetName(), l))
		in.clusters = in.clusters.With(resources.Encode(l.GetName(), hbone.InnerCluster(l.GetName())))
	}
	in.opaquePorts = intern.Of(opaquePorts)
}

// A tunnelEndKey holds all that port 15008 depends on. Policies are not among it.
type tunnelEndKey struct {
	addresses   intern.List[netip.Addr]
	opaquePorts intern.List[uint16]
}

// A tunnelEnd is the part of accepting HBONE that names a sidecar's addresses.
type tunnelEnd struct{ listeners, routes xds.Set }

func (g *Generator) tunnelEndOf(c *incr.Ctx, p *view.Proxy, context view.Context, in *inbound) *tunnelEnd {
	if !acceptsTunnels(context) {
		return nil
	}
	return g.tunnelEnds.Get(c, tunnelEndKey{intern.Of(p.IPs), in.opaquePorts})
}

func (g *Generator) buildTunnelEnd(_ *incr.Ctx, key tunnelEndKey) *tunnelEnd {
	routes := resources.Encode(hbone.Terminate, listener.TunnelRoutes(key.addresses.Slice(), key.opaquePorts.Slice()))
	end := &tunnelEnd{routes: xds.Set{}.With(routes)}
	for address := range key.addresses.All() {
		// It has the name, and so takes the place, of any outbound listener that a service asks for there.
		l := g.listeners.TunnelEnd(address)
		end.listeners = end.listeners.With(resources.Encode(l.GetName(), l))
	}
	return end
}
