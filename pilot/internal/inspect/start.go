package inspect

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

func (l Local) newFollower(ctx context.Context, d *directory) *follower {
	f := &follower{directory: d, deployment: l.Deployment, gone: func() bool { return ctx.Err() != nil }, snapshots: map[*aggregate.Workload]xds.Snapshot{}}
	if l.Deployment != nil {
		f.assumed = slices.Clone(l.Deployment.Assumed)
		for _, g := range l.Deployment.Everywhere {
			f.guess(g)
		}
	}
	return f
}

func (f *follower) finish(r request, caller string, start Hop) *Path {
	if r.http.Claims != nil {
		f.assume("The token's signature is good.")
	}
	p := &Path{Request: r.String(), Caller: caller, Start: start, Assumed: f.assumed}
	p.conclude()
	return p
}

// fromOutside follows a request that a load balancer hands to a Gateway's pods.
func (f *follower) fromOutside(g gatewayObject, r request) (*Path, error) {
	if err := r.complete(nil); err != nil {
		return nil, err
	}
	start := Hop{Role: RoleCaller, Steps: []Step{{Stage: served.StageName, Text: r.host + " is taken to lead to the gateway", Objects: []registry.Ref{g.ref}}}}
	pods := slices.DeleteFunc(f.podsOf(g), func(p *peer) bool { return p.Health != registry.Healthy })
	for _, p := range pods {
		l := leg{Stream: r.stream(), bypass: f.bypass}
		l.Address, l.Outside = p.node.IPs[0], true
		for _, server := range f.serversOf(p.Workload) {
			if server.Port == r.port {
				l.Port = server.TargetPort
			}
		}
		f.meet(p, &l)
		b := f.enter(p, l)
		b.Percent, b.Endpoints = 100/float64(len(pods)), []Target{f.targetAt(l.Address, l.Port, "")}
		start.Branches = append(start.Branches, b)
	}
	start.Branches = merged(start.Branches)
	if len(pods) == 0 {
		start.Branches = []Branch{ending(leg{}, &served.End{Verdict: served.Fails, Reason: "the Gateway has no ready pod"})}
	}
	if len(r.stream().TLS) > 0 {
		f.assume("The caller accepts the certificate that it is shown, and has none of its own.")
	}
	return f.finish(r, "outside, through "+g.ref.String(), start), nil
}

// fromPod follows a request of a pod. The explainer has found the owner of its host, and the service, which may be nil.
func (f *follower) fromPod(from *peer, r request, e *explainer, service *aggregate.Service) (*Path, error) {
	step := Step{Stage: served.StageName, Text: r.host + " is " + e.Hostname}
	if e.Owner != nil {
		step.Objects = []registry.Ref{*e.Owner}
	}
	if holder := f.Registry.NameHolder(f.ctx, r.host, from.Ref.Namespace); holder != nil {
		service, step.Objects = f.serviceOf(holder), []registry.Ref{holder.Ref}
	}
	var ports []aggregate.Port
	if service != nil {
		ports = service.Ports
	}
	if err := r.complete(ports); err != nil {
		return nil, err
	}
	addresses := f.resolve(from, r, e, service)
	switch literal, _ := netip.ParseAddr(r.host); {
	case literal.IsValid():
		step.Text, addresses = r.host+" is an address", []netip.Addr{literal}
	case len(step.Objects) == 0:
		step.Text = "nothing in the mesh defines " + r.host
	case r.host == e.Hostname:
		step.Text = r.host
	}
	start := Hop{Role: RoleCaller, Steps: []Step{step}}
	if b := f.bindingFor(from, service); from.node.Kind == proxy.Ztunnel && b.Exists() { // an Envoy's backend says so
		start.Steps = append(start.Steps, stepOf(b))
	}
	for _, address := range addresses {
		if !address.IsValid() {
			f.assume(r.host + " resolves, to an address that no object names.")
		}
		l := leg{Stream: r.stream(), bypass: f.bypass}
		l.Address = address
		b := f.send(from, service, l)
		b.Percent = 100 / float64(len(addresses))
		start.Branches = append(start.Branches, b)
	}
	start.Branches = merged(start.Branches)
	if len(addresses) == 0 {
		start.Branches = []Branch{ending(leg{}, &served.End{Verdict: served.Fails, Reason: "the name resolves to no address"})}
	}
	return f.finish(r, describeCaller(from), start), nil
}

func describeCaller(p *peer) string {
	if p.Ref.Name == "" {
		return fmt.Sprintf("a pod in namespace %s, with no labels and the default service account", p.Ref.Namespace)
	}
	return p.Ref.String()
}

// resolve returns the addresses of which the caller dials one. An invalid one is any that the mesh does not know.
func (f *follower) resolve(from *peer, r request, e *explainer, service *aggregate.Service) (addresses []netip.Addr) {
	families := from.node.Families()
	switch own := listener.Loopback(families, r.port).Address; {
	case from.node.Kind == proxy.Sidecar && from.node.Interception == proxy.None && f.envoy(from).Bound(own, r.port) != "":
		f.assume("The application connects to its sidecar's port, since nothing redirects it there.")
		return []netip.Addr{own}
	case service == nil && f.isClusterName(r.host):
		return nil
	case service == nil:
		return []netip.Addr{{}}
	case service.Owner.Headless():
		pod, _, _ := strings.Cut(r.host, ".")
		whole := slices.Contains(service.Owner.Names(service.Hostname, true), r.host) || e.AliasFor != ""
		for _, endpoint := range f.Registry.Endpoints(f.ctx, service) {
			address, _ := netip.ParseAddr(endpoint.Address)
			if families.Has(address) && endpoint.Health == registry.Healthy && (whole || endpoint.Hostname == pod) && !slices.Contains(addresses, address) {
				addresses = append(addresses, address)
			}
		}
		return addresses
	}
	port := aggregate.Port{Port: registry.Port{Number: r.port}, Addresses: service.Owner.Addresses}
	if declared := service.Port(r.port); declared != nil {
		port = *declared
	}
	if from.node.Kind == "" || from.node.Kind == proxy.Sidecar && !from.node.DNSCapture {
		port.Allocated = nil // only the mesh's DNS gives those out
	}
	return []netip.Addr{e.dialOf(families, service, port).address}
}

// isClusterName reports whether only a Service could have a name.
func (r reader) isClusterName(name string) bool {
	_, parent, dotted := strings.Cut(name, ".")
	return !dotted || strings.HasSuffix(name, ".svc") || strings.HasSuffix(name, ".svc."+r.Registry.Domain()) ||
		!strings.Contains(parent, ".") && r.Registry.CoversNamespace(r.ctx, "*."+parent)
}
