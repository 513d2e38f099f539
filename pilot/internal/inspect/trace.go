package inspect

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// A traceKey is equal for faults that lead to the same hosts, as seen by the same sort of client.
type traceKey struct {
	namespace, labels string
	typeURL, message  string
	listed            intern.List[string]
}

// traceFaults gives a workload's faults their sources, if they have none. Traced keeps those that hold for other workloads too.
func (r reader) traceFaults(w *aggregate.Workload, faults []*fault, traced map[traceKey][]registry.Ref) {
	for _, f := range faults {
		if f.sources != nil {
			continue
		}
		namespace := w.Ref.Namespace
		key := traceKey{namespace, fmt.Sprintf("%q", map[string]string(w.Labels)), f.typeURL, f.message, intern.Of(f.listed)}
		if sources, found := traced[key]; found {
			f.sources = sources
			continue
		}
		sidecar := sidecarscope.For(r.ctx, r.Store, namespace, w.Labels)
		scope := sidecarscope.ScopeOf(r.ctx, r.Store, sidecar, namespace)
		t := tracer{reader: r, client: configstore.Client{Namespace: namespace, Labels: w.Labels, Imports: scope.Imports}, sidecar: sidecar, server: w}
		f.sources = t.builtFrom(f)
		if !t.readServer {
			traced[key] = f.sources
		}
	}
}

// builtFrom returns the objects that rejected resources are built from. For those that many hosts
// share, it returns the objects of the hosts that the message names.
func (t *tracer) builtFrom(f *fault) (refs []registry.Ref) {
	for _, name := range f.listed {
		refs = append(refs, t.behind(f.typeURL, name)...)
	}
	if len(refs) > 0 {
		return refs
	}
	for _, word := range words(f.message) {
		if strings.Contains(word, ".") {
			refs = append(refs, t.behind(f.typeURL, word)...)
		}
	}
	return refs
}

// ofMeshConfig reports whether the fault is in a resource that no object shapes, or its message
// names an access log's file, which only the proxy can try to open.
func (f *fault) ofMeshConfig(config *meshconfig.Config) bool {
	for _, fixed := range cluster.Fallbacks(config) {
		if f.typeURL == xds.ClusterType && slices.Contains(f.suspects(), fixed.GetName()) {
			return true
		}
	}
	return f.typeURL == xds.ListenerType && slices.Contains(f.suspects(), virtualOutbound) ||
		slices.ContainsFunc(append([]*meshconfig.Provider{config.AccessLog}, config.Providers...), func(p *meshconfig.Provider) bool {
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
	reader
	client  configstore.Client
	sidecar *sidecarscope.Object
	server  *aggregate.Workload

	readServer bool // the answer depends on more of the workload than its namespace and labels
}

func (t *tracer) behind(typeURL, name string) []registry.Ref {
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
func (t *tracer) behindHost(hostname string, routing bool) (refs []registry.Ref) {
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

func (t *tracer) behindServer() (refs []registry.Ref) {
	t.readServer = true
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
