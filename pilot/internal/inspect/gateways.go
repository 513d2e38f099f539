package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/attachment"
	"github.com/fairway-mesh/fairway/pilot/internal/config/istiogateway"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Gateway is one of either API, or a waypoint, as its pods serve it.
type Gateway struct {
	Object    registry.Ref `json:"object"`
	Role      Role         `json:"role"`
	Pods      int          `json:"pods"`
	Ready     int          `json:"ready"` // of those
	Listeners []Listener   `json:"listeners,omitempty"`
	Serves    []string     `json:"serves,omitempty"` // a waypoint's hostnames
	Problems  []Problem    `json:"problems,omitempty"`
}

// A Listener is one of a gateway's.
type Listener struct {
	Port     uint16           `json:"port"`
	Protocol gateway.Protocol `json:"protocol"`
	Routes   []AttachedRoute  `json:"routes,omitempty"`
}

// An AttachedRoute is a route with its hostnames on one listener.
type AttachedRoute struct {
	Object    registry.Ref `json:"object"`
	Hostnames []string     `json:"hostnames"`
}

// Gateways implements [Inspector].
func (l Local) Gateways(ctx context.Context) ([]Gateway, error) {
	all, problems := []Gateway{}, l.explained().Problems()
	err := l.readAtLength(ctx, func(r reader) error {
		d := l.directoryOf(r)
		for _, o := range r.gatewayObjects() {
			pods := d.podsOf(o)
			g := Gateway{Object: o.ref, Role: RoleGateway, Pods: len(pods), Problems: listProblems(problems, []registry.Ref{o.ref})}
			for _, p := range pods {
				if p.Health == registry.Healthy {
					g.Ready++
				}
			}
			// One without pods shows what they would serve.
			pod := &aggregate.Workload{Ref: o.ref, Workload: &registry.Workload{Labels: o.selector}}
			if len(pods) > 0 {
				pod = pods[0].Workload
			}
			if w := waypoint.OfProxy(r.ctx, r.Store, pod); w != nil {
				g.Role, g.Serves = RoleWaypoint, r.servedBy(w)
			} else {
				g.Listeners = r.listenersOf(o, pod)
			}
			all = append(all, g)
		}
		return nil
	})
	return all, err
}

func (r reader) listenersOf(o gatewayObject, pod *aggregate.Workload) (listeners []Listener) {
	for _, server := range r.serversOf(pod) {
		if server.API == gateway.Istio && server.Owner != o.ref {
			continue
		}
		l := Listener{Port: server.Port, Protocol: server.Protocol}
		for _, a := range r.attachedTo(server, pod.Ref.Namespace) {
			l.Routes = append(l.Routes, a.AttachedRoute)
		}
		slices.SortFunc(l.Routes, func(a, b AttachedRoute) int { return a.Object.Compare(b.Object) })
		listeners = append(listeners, l)
	}
	return listeners
}

// An attached is an [AttachedRoute] with what it takes to compile and rank it.
type attached struct {
	AttachedRoute
	created time.Time
	rules   func() *routemodel.Routes
}

// attachedTo returns the routes of a server, for a gateway's pod in a namespace.
func (r reader) attachedTo(server gateway.Bound, namespace string) (all []attached) {
	if server.API == gateway.GatewayAPI {
		for _, a := range attachment.RoutesOf(r.ctx, r.Store, server.ServerID).All() {
			resolver := gatewayapi.Resolver{Ctx: r.ctx, Store: r.Store, Route: a.Route, Client: namespace}
			all = append(all, attached{AttachedRoute{a.Route.Ref, a.Hostnames.Slice()}, a.Route.Created, resolver.Routes})
		}
		return all
	}
	name := server.Owner.Namespace + "/" + server.Owner.Name
	for _, o := range virtualservice.ForGateway(r.ctx, r.Store, name).All() {
		if hostnames := gateway.Admitted(server.Scopes, o.Namespace, o.Spec.GetHosts()); len(hostnames) > 0 && virtualservice.Visible(r.ctx, r.Store, o, namespace) {
			all = append(all, attached{AttachedRoute{o.Ref, hostnames}, o.Created, func() *routemodel.Routes { return virtualservice.Routes(r.ctx, r.Store, o, name) }})
		}
	}
	return all
}

// isGateway reports whether a workload that has no other proxy is one. A Gateway without a selector says nothing of that.
func (r reader) isGateway(w *aggregate.Workload) bool {
	return w.Labels[gatewaystate.NameLabel] != "" || slices.ContainsFunc(r.serversOf(w), func(server gateway.Bound) bool {
		o := istiogateway.Named(r.ctx, r.Store, server.Owner.Namespace, server.Owner.Name)
		return o != nil && len(o.Spec.Selector) > 0
	})
}

// serversOf returns those that a workload has as a gateway.
func (r reader) serversOf(w *aggregate.Workload) (servers []gateway.Bound) {
	label := w.Labels[gatewaystate.NameLabel]
	if label == "" {
		return istiogateway.Servers(r.ctx, r.Store, istiogateway.SelectionOf(r.ctx, r.Store, w))
	}
	for server := range attachment.GatewayOf(r.ctx, r.Store, w.Ref.Namespace, label).Servers.All() {
		servers = append(servers, gateway.Bound{Server: server, TargetPort: server.Port})
	}
	return servers
}

// A gatewayObject is a Gateway of either API.
type gatewayObject struct {
	ref       registry.Ref
	selector  registry.Labels
	namespace string // of its pods; empty for any
}

func (r reader) gatewayObjects() (all []gatewayObject) {
	for _, o := range configstore.All[*gatewayapi.Gateway](r.ctx, r.Store).All() {
		all = append(all, gatewayObject{o.Ref, registry.Labels{gatewaystate.NameLabel: gatewaystate.LabelValue(o.Name)}, o.Namespace})
	}
	for _, o := range configstore.All[istiogateway.Spec](r.ctx, r.Store).All() {
		all = append(all, gatewayObject{ref: o.Ref, selector: o.Spec.Selector})
	}
	slices.SortFunc(all, func(a, b gatewayObject) int { return a.ref.Compare(b.ref) })
	return all
}

// gatewayPods are the workloads whose proxy is a gateway or a waypoint.
type gatewayPods struct {
	named     map[string][]*peer // the pods with the label that names a Gateway, by namespace
	others    []*peer            // the workloads without it, which Istio's Gateways select
	connected []*peer            // a proxy need not have a pod
}

func (d *directory) findGatewayPods() *gatewayPods {
	type label struct{ key, value string }
	selected := map[label]bool{}
	for _, g := range d.gatewayObjects() {
		for key, value := range g.selector {
			selected[label{key, value}] = true
		}
	}
	// mayBeOne spares nearly all workloads the cost of peerOf.
	mayBeOne := func(w *aggregate.Workload) bool {
		if node, connected := d.nodeOf(w); connected {
			return node.Kind.Standalone()
		}
		for key, value := range w.Labels {
			if selected[label{key, value}] {
				return true
			}
		}
		return false
	}
	found := &gatewayPods{named: map[string][]*peer{}}
	for _, w := range d.Registry.Workloads(d.ctx).All() {
		if !mayBeOne(w) {
			continue
		}
		switch p := d.peerOf(w); {
		case !p.node.Kind.Standalone():
		case w.Labels[gatewaystate.NameLabel] == "":
			found.others = append(found.others, p)
		case w.IsPod():
			found.named[w.Ref.Namespace] = append(found.named[w.Ref.Namespace], p)
		}
	}
	for _, node := range d.connected {
		if !node.Kind.Standalone() {
			continue
		}
		if p := d.peerOf(d.WorkloadOf(d.ctx, &node)); p.node.Kind.Standalone() {
			found.connected = append(found.connected, p)
		}
	}
	return found
}

// podsOf returns those that serve a Gateway, by name.
func (d *directory) podsOf(g gatewayObject) (pods []*peer) {
	if d.gatewayPods == nil {
		d.gatewayPods = d.findGatewayPods()
	}
	known := d.gatewayPods.others
	if g.namespace != "" {
		known = d.gatewayPods.named[g.namespace]
	}
	for _, candidates := range [][]*peer{known, d.gatewayPods.connected} {
		for _, p := range candidates {
			if (g.namespace == "" || g.namespace == p.Ref.Namespace) && p.Labels.Contains(g.selector) {
				pods = append(pods, p)
			}
		}
	}
	slices.SortStableFunc(pods, func(a, b *peer) int { return a.Ref.Compare(b.Ref) })
	return slices.CompactFunc(pods, func(a, b *peer) bool { return a.Ref == b.Ref })
}

// gateway returns the Gateway that a source names. Where both APIs have one of that name, it is the Gateway API's.
func (r reader) gateway(from source) (gatewayObject, error) {
	byNamespace, others := map[string]gatewayObject{}, map[string]bool{}
	for _, g := range r.gatewayObjects() {
		if from.names(g.ref.Name, g.ref.Namespace) {
			byNamespace[g.ref.Namespace] = g
		}
		others[g.ref.Name], others[g.ref.Name+"."+g.ref.Namespace] = true, true
	}
	return only(from, byNamespace, others)
}
