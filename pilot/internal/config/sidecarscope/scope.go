package sidecarscope

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Scope is what a Sidecar, or the lack of one, lets a proxy reach.
type Scope struct {
	RegistryOnly bool
	Egress       []Egress // at least one

	relative  bool           // it is for one namespace only
	wildcards []hostPattern  // those that import
	named     pmap.Map[bool] // the hosts that are imported by name
}

// An Egress is one egress listener of a Sidecar.
type Egress struct {
	Binding
	patterns map[string][]hostPattern // by host, or for a wildcard by the one that encloses it
}

// A Binding says where an egress listener takes connections.
type Binding struct {
	Port     uint16            // zero for every port that no other listener names
	Protocol registry.Protocol // if set, it overrides the services'
	Bind     netip.Addr        // invalid for the default
	Direct   bool              // the application connects to it, rather than being redirected
}

type hostPattern struct {
	namespace, host string
	excludes        bool
}

// ScopeOf returns the scope that a Sidecar, which may be nil, gives a workload of a namespace.
// Equal scopes are the same pointer, even if they come from different Sidecars.
func ScopeOf(c *incr.Ctx, s *configstore.Store, sidecar *Object, namespace string) *Scope {
	return sidecarScopes.Get(c, s, sidecarKey{sidecar, namespace})
}

type sidecarKey struct {
	sidecar   *Object
	namespace string
}

// A scopeKey is a scope's content, in comparable form.
type scopeKey struct {
	registryOnly, relative bool
	listeners              intern.List[listenerKey]
}

type listenerKey struct {
	Binding
	patterns intern.List[hostPattern]
}

var (
	sidecarScopes = configstore.NewMemo(readScope, incr.Same)
	scopes        = configstore.NewMemo(newScope, incr.Same)
)

func readScope(c *incr.Ctx, s *configstore.Store, of sidecarKey) *Scope {
	spec, key := SpecOf(of.sidecar), scopeKey{registryOnly: s.Config.RegistryOnly}
	if policy := spec.GetOutboundTrafficPolicy(); policy != nil {
		key.registryOnly = policy.GetMode() == networking.OutboundTrafficPolicy_REGISTRY_ONLY
	}
	written := spec.GetEgress()
	if len(written) == 0 {
		written = []*networking.IstioEgressListener{{Hosts: []string{"*/*"}}}
	}
	var listeners []listenerKey
	for _, listener := range written {
		binding := Binding{Port: uint16(listener.GetPort().GetNumber()), Direct: listener.GetCaptureMode() == networking.CaptureMode_NONE}
		binding.Protocol, _ = registry.ParseProtocol(listener.GetPort().GetProtocol())
		binding.Bind, _ = netip.ParseAddr(listener.GetBind())
		var patterns []hostPattern
		for _, text := range listener.GetHosts() {
			pattern := parseHostPattern(text)
			if pattern.namespace == "." {
				pattern.namespace, key.relative = of.namespace, true
			}
			patterns = append(patterns, pattern)
		}
		listeners = append(listeners, listenerKey{binding, intern.Of(patterns)})
	}
	key.listeners = intern.Of(listeners)
	return scopes.Get(c, s, key)
}

func parseHostPattern(text string) (p hostPattern) {
	p.namespace, p.host, _ = strings.Cut(strings.ToLower(text), "/")
	p.namespace, p.excludes = strings.CutPrefix(p.namespace, "~")
	p.namespace = cmp.Or(p.namespace, aggregate.AllNamespaces)
	return p
}

func newScope(_ *incr.Ctx, _ *configstore.Store, key scopeKey) *Scope {
	s := &Scope{RegistryOnly: key.registryOnly, relative: key.relative}
	for listener := range key.listeners.All() {
		egress := Egress{listener.Binding, map[string][]hostPattern{}}
		for p := range listener.patterns.All() {
			under := p.host
			switch wildcard := hostmatch.IsWildcard(p.host); {
			case wildcard:
				under = hostmatch.Enclosing(p.host)
				if !p.excludes {
					s.wildcards = append(s.wildcards, p)
				}
			case !p.excludes:
				s.named = s.named.With(p.host, true)
			}
			egress.patterns[under] = append(egress.patterns[under], p)
		}
		s.Egress = append(s.Egress, egress)
	}
	return s
}

// Candidates returns sets that together hold every host that the scope imports, of a service or a
// VirtualService. They are as narrow as its patterns allow, so that changes elsewhere cost it nothing.
func (s *Scope) Candidates(c *incr.Ctx, store *configstore.Store) []pmap.Map[bool] {
	sets := []pmap.Map[bool]{s.named}
	for _, p := range s.wildcards {
		sets = append(sets,
			store.Registry.HostnamesUnder(c, p.namespace, p.host), configstore.HostsUnder[virtualservice.Spec](c, store, p.namespace, p.host))
	}
	return sets
}

// Imports reports whether any egress listener imports a hostname from a namespace.
func (s *Scope) Imports(namespace, hostname string) bool {
	return slices.ContainsFunc(s.Egress, func(e Egress) bool { return e.Imports(namespace, hostname) })
}

// Imports reports whether the listener imports a hostname from a namespace.
func (e Egress) Imports(namespace, hostname string) bool {
	var imported, excluded bool
	try := func(patterns []hostPattern) {
		for _, p := range patterns {
			if (p.namespace == aggregate.AllNamespaces || p.namespace == namespace) && hostmatch.Covers(p.host, hostname) {
				imported, excluded = true, excluded || p.excludes
			}
		}
	}
	try(e.patterns[hostname])
	try(e.patterns["*"])
	for i := range len(hostname) {
		if hostname[i] == '.' {
			try(e.patterns["*"+hostname[i:]])
		}
	}
	return imported && !excluded
}

// MeshWide reports whether the scope imports from every namespace, and means the same in each.
func (s *Scope) MeshWide() bool {
	return !s.relative && slices.ContainsFunc(s.wildcards, func(p hostPattern) bool { return p.namespace == aggregate.AllNamespaces })
}

// Plain reports whether the scope only filters hosts, and leaves their listeners as they would be.
func (s *Scope) Plain() bool {
	return !slices.ContainsFunc(s.Egress, func(e Egress) bool { return e.Port != 0 || e.Bind.IsValid() || e.Direct })
}

// Listeners returns the egress listeners through which a port of an imported host is reached:
// those that name the port, or if there are none, those that name no port.
func (s *Scope) Listeners(namespace, hostname string, port uint16) (found []Binding) {
	if !slices.ContainsFunc(s.Egress, func(e Egress) bool { return e.Port == port }) {
		port = 0
	}
	for _, e := range s.Egress {
		if e.Port == port && e.Imports(namespace, hostname) {
			found = append(found, e.Binding)
		}
	}
	return found
}
