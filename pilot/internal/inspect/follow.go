package inspect

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/deploy"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/ambient"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// A follower takes one request from proxy to proxy. What each does comes from package served, and the follower adds
// only what lies between them: the pods' capture rules, kube-proxy, and the names of the objects.
type follower struct {
	*directory
	deployment *Deployment // nil unless the mesh is worked out from files
	gone       func() bool // whoever asked

	snapshots map[*aggregate.Workload]xds.Snapshot
	assumed   []string
	bypass    string // that of every leg
	visits    int
}

// A leg is the request on its way to the next hop.
type leg struct {
	served.Stream
	doubt  string // why it may not have come so far
	bypass string // why it may get through in spite of a denial
	hops   int
}

// A request that is sent round in a circle, or to very many endpoints over several hops, is followed only so far.
const (
	maxHops   = 12
	maxVisits = 20_000
)

func (f *follower) assume(what string) {
	if !slices.Contains(f.assumed, what) {
		f.assumed = append(f.assumed, what)
	}
}

// guess notes one that holds for the whole path.
func (f *follower) guess(g deploy.Guess) {
	f.assume(g.Assumed)
	f.bypass = cmp.Or(f.bypass, g.Missing)
}

// meet notes what is guessed of a pod on a leg's way.
func (f *follower) meet(p *peer, l *leg) {
	if f.deployment == nil {
		return
	}
	if g, guessed := f.deployment.ByPod[p.Ref]; guessed {
		f.assume(g.Assumed)
		l.bypass = cmp.Or(l.bypass, g.Missing)
	}
}

func (f *follower) envoy(p *peer) served.Envoy {
	snapshot, found := f.snapshots[p.Workload]
	if !found {
		snapshot = f.Snapshot(f.ctx, p.node, nil)
		f.snapshots[p.Workload] = snapshot
	}
	return served.Envoy{Config: served.Config{Snapshot: snapshot}, Identity: f.identityOf(p), IPs: p.node.IPs, KeysArrive: f.deployment != nil}
}

func (f *follower) ztunnel(p *peer) served.Ztunnel {
	node := proxy.Node{Kind: proxy.Ztunnel, Domain: p.node.Domain, IPs: p.node.IPs, NodeName: "-"} // a node without pods, which it would be sent unasked
	return served.Ztunnel{UID: ambient.UID(p.Ref), Namespace: p.Ref.Namespace, Identity: f.identityOf(p), Ask: func(name string) served.Config {
		return served.Config{Snapshot: f.Snapshot(f.ctx, node, view.Subscriptions{ambientapi.AddressType: view.Subscription{}.WithNames(name)})}
	}}
}

// send follows a connection that a pod's application opens. The service, which may be nil, is the one that it named.
func (f *follower) send(from *peer, service *aggregate.Service, l leg) Branch {
	f.meet(from, &l)
	if i := slices.IndexFunc(from.node.IPs, func(own netip.Addr) bool { return own.Is6() == l.Address.Is6() }); i >= 0 {
		l.Source = from.node.IPs[i]
	}
	var steps []Step
	switch {
	case from.node.Kind == proxy.Proxyless:
		return unknown("a proxyless gRPC client's calls are not followed: explain the host alone")
	case f.staysWithin(from, l):
		return f.arrive(from, l)
	case from.node.Kind == proxy.Ztunnel:
		var ranged string
		if service != nil && slices.ContainsFunc(service.Owner.Addresses, func(p netip.Prefix) bool { return !p.IsSingleIP() && p.Contains(l.Address) }) {
			ranged = service.Owner.Ref.Namespace + "/" + service.Hostname
		}
		return f.through(RoleClientZtunnel, from, l, f.ztunnel(from).Outbound(l.Stream, ranged))
	case from.node.Kind == proxy.Sidecar:
		captured, err := from.capturesOutbound(l.Address, l.Port)
		if err != nil {
			return unknown(err.Error())
		}
		if !captured {
			steps = []Step{{Stage: served.StageCapture, Text: "the pod keeps this connection from its sidecar", Objects: []registry.Ref{from.Ref}}}
		} else if exits := f.envoy(from).Outbound(l.Stream); exits != nil {
			return f.through(RoleClientSidecar, from, l, exits)
		}
	}
	b := f.deliver(l)
	b.Steps = steps
	if b.Next == nil || b.Next.Role != RoleKubeProxy {
		b.Endpoints, b.Transport = []Target{f.targetAt(l.Address, l.Port, "")}, served.Plaintext
	}
	return b
}

// staysWithin reports whether a connection goes from one of a pod's applications to another, past its proxy.
func (f *follower) staysWithin(p *peer, l leg) bool {
	if !l.Address.IsLoopback() {
		return slices.Contains(p.node.IPs, l.Address)
	}
	sharesLoopback := p.node.IPs[0].IsLoopback() // as the processes of a mesh on one machine do
	return !sharesLoopback && (p.node.Kind != proxy.Sidecar || f.envoy(p).Bound(l.Address, l.Port) == "")
}

// deliver follows a connection that has left a pod, to whoever has its address.
func (f *follower) deliver(l leg) Branch {
	f.visits++
	if f.visits > maxVisits || l.hops > maxHops || f.gone() {
		return unknown(fmt.Sprintf("it is followed for %d hops and to %d endpoints at most", maxHops, maxVisits))
	}
	if !l.Address.IsValid() {
		return f.arrive(nil, l)
	}
	if holder := f.Registry.AddressHolder(f.ctx, l.Address, f.LocalCluster); holder != nil {
		return f.through(RoleKubeProxy, nil, l, f.kubeProxy(holder, l.Stream))
	}
	p := f.at(l.Address)
	if p == nil {
		return f.arrive(nil, l)
	}
	f.meet(p, &l)
	switch p.node.Kind {
	case proxy.Proxyless:
		return unknown("the policies of a proxyless gRPC server are not evaluated")
	case proxy.Sidecar, proxy.Ztunnel:
		return f.receive(p, l)
	case proxy.Router, proxy.Waypoint:
		return f.enter(p, l)
	}
	return f.arrive(p, l)
}

// receive follows a connection to a pod that has an application and a proxy.
func (f *follower) receive(p *peer, l leg) Branch {
	captured, err := p.capturesInbound(l.Stream)
	switch {
	case err != nil:
		return unknown(err.Error())
	case p.node.Kind == proxy.Sidecar:
		envoy := f.envoy(p)
		name := envoy.Bound(l.Address, l.Port)
		if name == "" && captured {
			name = "virtualInbound"
		}
		if exits := envoy.Accept(name, l.Stream); exits != nil {
			return f.through(RoleServerSidecar, p, l, exits)
		}
	case captured:
		return f.through(RoleServerZtunnel, p, l, []served.Exit{f.ztunnel(p).Inbound(l.Stream)})
	}
	b := f.arrive(p, l)
	if !captured {
		b.Outcome.Reason += "; the pod keeps that port from its proxy, so no policy applies"
	}
	return b
}

// enter follows a connection to a pod that is only a proxy.
func (f *follower) enter(p *peer, l leg) Branch {
	envoy := f.envoy(p)
	exits := envoy.Accept(envoy.Bound(l.Address, l.Port), l.Stream)
	if exits == nil {
		exits = []served.Exit{{Percent: 100, End: l.Closed(served.Fails, fmt.Sprint("nothing listens on port ", l.Port))}}
	}
	if p.node.Kind == proxy.Waypoint {
		return f.through(RoleWaypoint, p, l, exits)
	}
	return f.through(RoleGateway, p, l, exits)
}

// arrive ends a connection at an application: a pod's or, with nil, one that the mesh does not know.
func (f *follower) arrive(p *peer, l leg) Branch {
	ofMesh := len(l.TLS) > 0 && l.TLS[0].Identity != ""
	switch {
	case ofMesh && p == nil:
		return unknown("it goes by mutual TLS to a server of which the mesh knows nothing")
	case ofMesh:
		return ending(l, l.Closed(served.Fails, "the caller speaks the mesh's mutual TLS, and no proxy at the server ends it"))
	case len(l.TLS) > 0:
		f.assume("The application speaks TLS there, with a certificate that the caller accepts.")
	}
	if p == nil {
		return ending(l, &served.End{Verdict: served.Allowed, Reason: "it leaves for a server that has no proxy of the mesh"})
	}
	return ending(l, &served.End{Verdict: served.Allowed, Reason: fmt.Sprint("it reaches the application, on port ", l.Port)})
}

// ending returns the branch of a request that ends. A denial is certain in spite of an earlier doubt, and any other
// end in spite of a bypass.
func ending(l leg, end *served.End) Branch {
	switch {
	case end.Verdict == served.Denied && l.bypass != "":
		return unknown(l.bypass + "; but for that, it is denied: " + end.Reason)
	case end.Verdict != served.Denied && end.Verdict != served.Unknown && l.doubt != "":
		return unknown(l.doubt + "; if it gets past that, " + end.Reason)
	}
	return Branch{Percent: 100, Outcome: &Outcome{Verdict: end.Verdict, Status: end.Status, Reason: end.Reason}}
}

func unknown(reason string) Branch {
	return Branch{Percent: 100, Outcome: &Outcome{Verdict: served.Unknown, Reason: reason}}
}
