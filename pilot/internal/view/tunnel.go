package view

import (
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// Tunnels says whether anything in the mesh needs HBONE. Until then no Envoy is sent it.
//
// A ztunnel's own pod counts. It comes well before the first ambient pod, whose traffic would
// otherwise race with the listeners and clusters that have to carry it.
type Tunnels struct {
	ztunnelNamespace, ztunnelAccount string

	objects int // that need it
	needed  *incr.Table[struct{}, bool]
}

// NewTunnels returns those of an empty mesh. The account is ztunnel's, as "namespace/name".
func NewTunnels(g *incr.Graph, account string) *Tunnels {
	t := &Tunnels{needed: incr.NewTable[struct{}, bool](g)}
	t.ztunnelNamespace, t.ztunnelAccount, _ = strings.Cut(account, "/")
	return t
}

// Put takes in the change of an object from one value to another. Either may be nil.
func (t *Tunnels) Put(ref registry.Ref, old, value registry.Value) {
	before, after := t.neededBy(ref, old), t.neededBy(ref, value)
	switch {
	case before == after:
		return
	case after:
		t.objects++
	default:
		t.objects--
	}
	t.needed.Set(struct{}{}, t.objects > 0)
}

func (t *Tunnels) neededBy(ref registry.Ref, value registry.Value) bool {
	if gatewaystate.ChoiceOf(ref, value).Named() {
		return true // callers must fail closed even if that waypoint never comes
	}
	switch v := value.(type) {
	case *registry.Workload:
		return v.Ambient || mtls.TunnelOnly(v.Labels) || ref.Namespace == t.ztunnelNamespace && v.ServiceAccount == t.ztunnelAccount
	case *gatewayapi.GatewayObject:
		return v.Spec.IsWaypoint()
	case *registry.Service:
		return slices.ContainsFunc(v.Endpoints, func(e registry.Endpoint) bool { return mtls.TunnelOnly(e.Labels) })
	}
	return false
}

// For reports whether a node is sent HBONE.
func (t *Tunnels) For(c *incr.Ctx, node *proxy.Node) bool {
	return node.HBONE && t.needed.Get(c, struct{}{})
}

// A TunnelStart is what every client needs to reach the endpoints that its clusters give it by HBONE.
type TunnelStart struct{ Clusters, Listeners xds.Set }

// TunnelStart returns the mesh's. It depends on nothing but the mesh config.
func (v *Views) TunnelStart() TunnelStart {
	if v.tunnelStart == (TunnelStart{}) {
		v.tunnelStart = TunnelStart{
			Clusters:  xds.Set{}.With(resources.Encode(hbone.Originate, hbone.Cluster(v.Config))),
			Listeners: xds.Set{}.With(resources.Encode(hbone.Originate, hbone.Originator())),
		}
	}
	return v.tunnelStart
}
