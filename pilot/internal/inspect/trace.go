package inspect

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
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
		sidecar := sidecarscope.For(c, s.Store, node.Namespace, w.Labels)
		scope := sidecarscope.ScopeOf(c, s.Store, sidecar, node.Namespace)
		t := tracer{s, c, configstore.Client{Namespace: node.Namespace, Labels: w.Labels, Imports: scope.Imports}, sidecar, w}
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
	ctx     *incr.Ctx
	client  configstore.Client
	sidecar *sidecarscope.Object
	server  *aggregate.Workload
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
	host := t.Store.Host(t.ctx, hostname)
	if rule := virtualservice.For(host, t.client); routing && rule != nil {
		refs = append(refs, rule.Ref)
	}
	service := t.Registry.Follow(t.ctx, hostname, aggregate.Client{Namespace: t.client.Namespace, Imports: t.client.Imports})
	if service == nil {
		return refs
	}
	for _, member := range service.Members {
		refs = append(refs, member.Ref)
	}
	if !routing {
		for _, rule := range destinationrule.Applying(host, service.Owner.Ref.Namespace, t.client) {
			refs = append(refs, rule.Ref)
		}
	}
	return refs
}

func (t tracer) behindServer() (refs []registry.Ref) {
	if t.sidecar != nil {
		refs = append(refs, t.sidecar.Ref)
	}
	for _, policy := range peerauthn.In(t.ctx, t.Store, t.client.Namespace).Policies(t.client.Labels) {
		refs = append(refs, policy.Ref)
	}
	for policy := range authzpolicy.For(t.ctx, t.Store, t.server).All() {
		refs = append(refs, policy.Ref)
	}
	return refs
}
