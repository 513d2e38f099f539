package inspect

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/rulebook"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

const maxResourcesTraced = 10

// trace finds the objects behind a NACK. A NACK refuses a whole response, so its message is used
// to single out resources. For one that many hosts share, the suspect is what changed just before.
func (l Local) trace(node proxy.Node, typeURL string, nack *xds.Rejection) Rejection {
	r := Rejection{Type: shortType(typeURL), Message: nack.Message, At: nack.At, Objects: []registry.Ref{}}
	r.Resources = slices.DeleteFunc(slices.Clone(nack.Names), func(name string) bool { return !strings.Contains(nack.Message, name) })
	if len(r.Resources) == 0 {
		r.Resources = nack.Names
	}
	r.Resources = r.Resources[:min(len(r.Resources), maxResourcesTraced)]

	l.Mesh.Read(func(c *incr.Ctx, s *mesh.State) {
		w := s.WorkloadOf(c, &node)
		t := tracer{s, c, rulebook.Client{Namespace: node.Namespace, Labels: w.Labels, Scope: s.Book.Scope(c, node.Namespace, w.Labels)}, w}
		for _, name := range r.Resources {
			r.Objects = append(r.Objects, t.behind(typeURL, name)...)
		}
	})
	if len(r.Objects) == 0 {
		r.Objects = append(r.Objects, l.Mesh.ChangedLastBefore(nack.At)...)
	}
	slices.SortFunc(r.Objects, registry.Ref.Compare)
	r.Objects = slices.Compact(r.Objects)
	return r
}

type tracer struct {
	*mesh.State
	ctx    *incr.Ctx
	client rulebook.Client
	server *aggregate.Workload
}

func (t tracer) behind(typeURL, name string) []registry.Ref {
	if parsed, ok := cluster.ParseName(name); ok {
		return t.behindHost(parsed.Hostname, typeURL == xds.RouteType)
	}
	if strings.Contains(strings.ToLower(name), "inbound") {
		return t.behindServer()
	}
	host, _, _ := strings.Cut(name, "_")
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		if holder := t.Registry.AddressHolder(t.ctx, address, t.LocalCluster); holder != nil {
			return t.behindHost(holder.Hostnames[0], true)
		}
	}
	host, _, _ = strings.Cut(name, ":")
	return t.behindHost(host, true)
}

// behindHost returns a host's definitions, with its VirtualService or else its DestinationRules.
func (t tracer) behindHost(hostname string, routing bool) (refs []registry.Ref) {
	host := t.Book.ForHost(t.ctx, hostname)
	if rule := host.VirtualService(t.client); routing && rule != nil {
		refs = append(refs, rule.Ref)
	}
	service := t.Registry.Follow(t.ctx, hostname, aggregate.Client{Namespace: t.client.Namespace, Imports: t.client.Scope.Imports})
	if service == nil {
		return refs
	}
	for _, member := range service.Members {
		refs = append(refs, member.Ref)
	}
	if !routing {
		for _, rule := range host.DestinationRules(service.Owner.Ref.Namespace, t.client) {
			refs = append(refs, rule.Ref)
		}
	}
	return refs
}

func (t tracer) behindServer() (refs []registry.Ref) {
	if sidecar := t.client.Scope.Sidecar; sidecar != nil {
		refs = append(refs, sidecar.Ref)
	}
	for _, policy := range t.Book.PeerPolicies(t.ctx, t.client.Namespace, t.client.Labels) {
		refs = append(refs, policy.Ref)
	}
	for _, policy := range t.Book.Authorization(t.ctx, t.server) {
		refs = append(refs, policy.Ref)
	}
	return refs
}
