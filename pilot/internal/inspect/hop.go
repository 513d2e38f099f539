package inspect

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/ambient"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
)

// through returns the branch that leads to a hop, given its exits. The peer is nil for kube-proxy.
func (f *follower) through(role Role, p *peer, before leg, exits []served.Exit) Branch {
	n, hop := f.namerOf(role, p), &Hop{Role: role}
	isServer := role == RoleServerSidecar || role == RoleServerZtunnel
	shared := sharedSteps(exits)
	hop.Steps = n.steps(exits[0].Steps[:shared])
	backends := map[string][]Step{}
	for _, exit := range exits {
		l := leg{doubt: cmp.Or(before.doubt, exit.Doubt), bypass: cmp.Or(before.bypass, exit.Bypass), hops: before.hops + 1}
		if _, named := backends[exit.Cluster]; !named && !isServer {
			backends[exit.Cluster] = n.backend(exit)
		}
		var b Branch
		switch {
		case exit.End != nil:
			b = ending(l, exit.End)
			if exit.End.Reason == served.NoSuchCluster {
				b.Outcome.Reason = strings.Replace(b.Outcome.Reason, served.NoSuchCluster, n.whyMissing(exit.Cluster, n.client), 1)
			}
		case isServer:
			l.Stream = *exit.Next
			b = f.arrive(p, l)
		default:
			l.Stream = *exit.Next
			if err := f.lookUp(exit.Endpoint, p, &l); err != nil {
				b = unknown(err.Error())
			} else {
				b = f.deliver(l)
			}
			b.Endpoints, b.Transport = []Target{f.targetAt(l.Address, l.Port, exit.Endpoint)}, exit.Transport
		}
		b.Percent, b.Steps = exit.Percent, slices.Concat(n.steps(exit.Steps[shared:]), backends[exit.Cluster])
		if _, ofService := cluster.ParseName(exit.Cluster); ofService || exit.Cluster == cluster.Passthrough && role != RoleWaypoint {
			b.Backend = backendName(exit.Cluster)
		}
		if exit.End != nil && len(hop.Steps)+len(b.Steps) > 0 {
			b.Outcome.Objects = decidingStep(slices.Concat(hop.Steps, b.Steps), exit.End).Objects
		}
		hop.Branches = append(hop.Branches, b)
	}
	hop.Branches = merged(hop.Branches)
	return Branch{Percent: 100, Next: hop}
}

// decidingStep returns the step that ends a request, or none if it is only for want of a route.
func decidingStep(steps []Step, end *served.End) Step {
	for _, step := range slices.Backward(steps) {
		if step.Stage != served.StageSkipped && (end.Verdict == served.Denied || len(step.Objects) > 0) {
			return step
		}
	}
	return Step{}
}

// sharedSteps counts those with which all the exits begin.
func sharedSteps(exits []served.Exit) int {
	first := exits[0].Steps
	count := len(first)
	for _, exit := range exits[1:] {
		count = min(count, len(exit.Steps))
		for i := range count {
			if first[i].Stage != exit.Steps[i].Stage || first[i].Text != exit.Steps[i].Text {
				count = i
				break
			}
		}
	}
	return count
}

// merged joins the branches that differ only in their endpoints.
func merged(branches []Branch) (kept []Branch) {
	positions := map[string]int{}
	for _, b := range branches {
		rest := b
		rest.Percent, rest.Endpoints = 0, nil
		key, _ := json.Marshal(rest) // it is plain data
		i, found := positions[string(key)]
		if !found {
			positions[string(key)], kept = len(kept), append(kept, b)
			continue
		}
		kept[i].Percent += b.Percent
		if len(b.Endpoints) > 0 && !reflect.DeepEqual(kept[i].Endpoints[:1], b.Endpoints) {
			kept[i].Endpoints = append(kept[i].Endpoints, b.Endpoints...)
		}
	}
	for i := range kept {
		kept[i].Percent = rounded(kept[i].Percent)
	}
	return kept
}

// targetAt names whoever has an address. Written is how the proxy has the endpoint, if it does.
func (f *follower) targetAt(address netip.Addr, port uint16, written string) Target {
	if !address.IsValid() {
		return Target{Address: written}
	}
	t := Target{Address: netip.AddrPortFrom(address, port).String()}
	if at, err := netip.ParseAddrPort(written); err == nil && at.Addr() == address {
		t.Address = written // the application's port rather than the tunnel's
	}
	t.Address = shown(t.Address)
	if p := f.at(address); p != nil {
		t.Workload = &p.Ref
	}
	return t
}

// shown hides an address that only stands in for one that Kubernetes will give out.
func shown(address string) string {
	if both, err := netip.ParseAddrPort(address); err == nil && served.Unassigned.Contains(both.Addr()) {
		return "<unassigned>:" + strconv.Itoa(int(both.Port()))
	}
	if ip, err := netip.ParseAddr(address); err == nil && served.Unassigned.Contains(ip) {
		return "<unassigned>"
	}
	return address
}

// learn adds the endpoints of a backend that are only addresses to the directory, if their labels say that they have a proxy.
func (n *namer) learn(name cluster.Name) {
	service := n.Registry.ResolveTarget(n.ctx, name.Hostname, n.client)
	if service == nil {
		return
	}
	for _, e := range n.Registry.Endpoints(n.ctx, service) {
		if address, err := netip.ParseAddr(e.Address); err == nil && e.Workload == nil && proxyOf(nil, e.Labels) != "" && n.at(address) == nil {
			n.byAddress[address] = ambient.SyntheticWorkload(&e)
		}
	}
}
