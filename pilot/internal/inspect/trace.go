package inspect

import (
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// builtFrom returns the objects that rejected resources are built from. For those that many hosts
// share, it returns the objects of the hosts that the message names.
func (l Local) builtFrom(node proxy.Node, f *fault) (refs []registry.Ref) {
	l.Mesh.Read(func(c *incr.Ctx, s *mesh.State) {
		if f.ofMeshConfig(s) {
			refs = []registry.Ref{mesh.ConfigRef}
			return
		}
		w := s.WorkloadOf(c, &node)
		sidecar := sidecarscope.For(c, s.Store, node.Namespace, w.Labels)
		scope := sidecarscope.ScopeOf(c, s.Store, sidecar, node.Namespace)
		t := tracer{s, c, configstore.Client{Namespace: node.Namespace, Labels: w.Labels, Imports: scope.Imports}, sidecar, w}
		for _, name := range f.listed() {
			refs = append(refs, t.behind(f.typeURL, name)...)
		}
		if len(refs) > 0 {
			return
		}
		for _, word := range words(f.message) {
			if strings.Contains(word, ".") {
				refs = append(refs, t.behind(f.typeURL, word)...)
			}
		}
	})
	return refs
}

// ofMeshConfig reports whether the fault is in a resource that no object shapes, or its message
// names an access log's file, which only the proxy can try to open.
func (f *fault) ofMeshConfig(s *mesh.State) bool {
	for _, fixed := range cluster.Fallbacks(s.Config) {
		if f.typeURL == xds.ClusterType && slices.Contains(f.suspects(), fixed.GetName()) {
			return true
		}
	}
	return f.typeURL == xds.ListenerType && slices.Contains(f.suspects(), virtualOutbound) ||
		slices.ContainsFunc(append([]*meshconfig.Provider{s.Config.AccessLog}, s.Config.Providers...), func(p *meshconfig.Provider) bool {
			return p != nil && p.FileLog != nil && slices.Contains(words(f.message), p.FileLog.Path)
		})
}

const virtualOutbound = "virtualOutbound"

// words returns those of a message, without the punctuation that clients put around a name.
func words(message string) []string {
	all := strings.FieldsFunc(message, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"',;()`, r) })
	for i, word := range all {
		all[i] = strings.TrimRight(word, ":.")
	}
	return all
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
	if strings.Contains(strings.ToLower(name), "inbound") || typeURL == jwtauthn.ExtensionType {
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

// behindHost returns a host's definitions, with its routes or else its DestinationRules.
func (t tracer) behindHost(hostname string, routing bool) (refs []registry.Ref) {
	host := t.Store.Host(t.ctx, hostname)
	if routing {
		refs = routingObjects(host, t.client)
	}
	service := t.Registry.ResolveTarget(t.ctx, hostname, aggregate.Client{Namespace: t.client.Namespace, Imports: t.client.Imports})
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
	for policy := range requestauthn.For(t.ctx, t.Store, t.server).All() {
		refs = append(refs, policy.Ref)
	}
	for policy := range authzpolicy.For(t.ctx, t.Store, t.server).All() {
		refs = append(refs, policy.Ref)
	}
	return refs
}
