package rulebook

import (
	"net/netip"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Scope is what a Sidecar, or the lack of one, lets a proxy reach.
// A nil Scope imports everything.
type Scope struct {
	Sidecar      *Sidecar // nil without one
	RegistryOnly bool
	Egress       []Egress // at least one

	relative   bool           // it is for one namespace only
	namespaces []string       // those that a wildcard imports from
	named      pmap.Map[bool] // the hosts that are imported by name
}

// An Egress is one egress listener of a Sidecar.
type Egress struct {
	Port     uint16            // zero for every port that no other listener names
	Protocol registry.Protocol // if set, it overrides the services'
	Bind     netip.Addr        // invalid for the default
	Direct   bool              // the application connects to it, rather than being redirected

	hosts []hostPattern
}

type hostPattern struct {
	namespace, host string
	excludes        bool
}

type scopeKey struct {
	sidecar   *Sidecar
	namespace string // what "." stands for, if the Sidecar uses that
}

// Scope returns the scope of a workload. Workloads with the same scope get the same pointer.
func (b *Book) Scope(c *incr.Ctx, namespace string, labels registry.Labels) *Scope {
	key := scopeKey{sidecar: b.sidecarFor(c, namespace, labels)}
	if key.sidecar != nil && namesOwnNamespace(key.sidecar) {
		key.namespace = namespace
	}
	return b.scopes.Get(c, key)
}

func namesOwnNamespace(sidecar *Sidecar) bool {
	return slices.ContainsFunc(sidecar.Spec.GetEgress(), func(listener *networking.IstioEgressListener) bool {
		return slices.ContainsFunc(listener.GetHosts(), func(host string) bool { return strings.HasPrefix(strings.TrimPrefix(host, "~"), "./") })
	})
}

func (b *Book) sidecarFor(c *incr.Ctx, namespace string, labels registry.Labels) *Sidecar {
	local := b.sidecars.get(c, namespace)
	for _, sidecar := range local {
		if !coversNamespace(sidecar) && labels.Contains(sidecar.Spec.GetWorkloadSelector().GetLabels()) {
			return sidecar
		}
	}
	if sidecar := first(local, coversNamespace); sidecar != nil {
		return sidecar
	}
	return first(b.sidecars.get(c, b.config.RootNamespace), coversNamespace)
}

func coversNamespace(s *Sidecar) bool { return len(s.Spec.GetWorkloadSelector().GetLabels()) == 0 }

func first[T any](list []*T, wanted func(*T) bool) *T {
	if i := slices.IndexFunc(list, wanted); i >= 0 {
		return list[i]
	}
	return nil
}

func (b *Book) newScope(_ *incr.Ctx, key scopeKey) *Scope {
	s := &Scope{Sidecar: key.sidecar, RegistryOnly: b.config.RegistryOnly, relative: key.namespace != ""}
	listeners := s.Spec().GetEgress()
	if len(listeners) == 0 {
		listeners = []*networking.IstioEgressListener{{Hosts: []string{"*/*"}}}
	}
	if policy := s.Spec().GetOutboundTrafficPolicy(); policy != nil {
		s.RegistryOnly = policy.GetMode() == networking.OutboundTrafficPolicy_REGISTRY_ONLY
	}
	for _, listener := range listeners {
		egress := Egress{
			Port:   uint16(listener.GetPort().GetNumber()),
			Direct: listener.GetCaptureMode() == networking.CaptureMode_NONE,
		}
		egress.Protocol, _ = registry.ParseProtocol(listener.GetPort().GetProtocol())
		egress.Bind, _ = netip.ParseAddr(listener.GetBind())
		for _, text := range listener.GetHosts() {
			pattern := parseHostPattern(text, key.namespace)
			egress.hosts = append(egress.hosts, pattern)
			s.note(pattern)
		}
		s.Egress = append(s.Egress, egress)
	}
	if slices.Contains(s.namespaces, aggregate.AllNamespaces) {
		s.namespaces, s.named = []string{aggregate.AllNamespaces}, pmap.Map[bool]{}
	}
	return s
}

func parseHostPattern(text, own string) (p hostPattern) {
	p.namespace, p.host, _ = strings.Cut(strings.ToLower(text), "/")
	switch p.namespace, p.excludes = strings.CutPrefix(p.namespace, "~"); p.namespace {
	case ".":
		p.namespace = own
	case "":
		p.namespace = aggregate.AllNamespaces
	}
	return p
}

// note records where to look for the hosts that a pattern imports.
func (s *Scope) note(p hostPattern) {
	switch {
	case p.excludes:
	case !strings.HasPrefix(p.host, "*"):
		s.named = s.named.With(p.host, true)
	case !slices.Contains(s.namespaces, p.namespace):
		s.namespaces = append(s.namespaces, p.namespace)
	}
}

// Spec returns the Sidecar's spec, or nil.
func (s *Scope) Spec() *networking.Sidecar {
	if s.Sidecar == nil {
		return nil
	}
	return s.Sidecar.Spec
}

// Candidates returns sets that together hold every host that the scope imports, of a service or a
// VirtualService. They are as narrow as its patterns allow, so that changes elsewhere cost it nothing.
func (b *Book) Candidates(c *incr.Ctx, s *Scope) []pmap.Map[bool] {
	sets := []pmap.Map[bool]{s.named}
	for _, namespace := range s.namespaces {
		sets = append(sets, b.registry.Hostnames(c, namespace), b.RoutedHosts(c, namespace))
	}
	return sets
}

// Imports reports whether any egress listener imports a hostname from a namespace.
func (s *Scope) Imports(namespace, hostname string) bool {
	return s == nil || slices.ContainsFunc(s.Egress, func(e Egress) bool { return e.Imports(namespace, hostname) })
}

// Imports reports whether the listener imports a hostname from a namespace.
func (e Egress) Imports(namespace, hostname string) (imported bool) {
	for _, p := range e.hosts {
		if (p.namespace == aggregate.AllNamespaces || p.namespace == namespace) && hostmatch.Covers(p.host, hostname) {
			if p.excludes {
				return false
			}
			imported = true
		}
	}
	return imported
}

// MeshWide reports whether the scope imports from every namespace, and means the same in each.
func (s *Scope) MeshWide() bool {
	return !s.relative && slices.Contains(s.namespaces, aggregate.AllNamespaces)
}

// Plain reports whether the scope only filters hosts, and leaves their listeners as they would be.
func (s *Scope) Plain() bool {
	return !slices.ContainsFunc(s.Egress, func(e Egress) bool { return e.Port != 0 || e.Bind.IsValid() || e.Direct })
}

// Listeners returns the egress listeners through which a port of an imported host is reached:
// those that name the port, or if there are none, those that name no port.
func (s *Scope) Listeners(namespace, hostname string, port uint16) (found []Egress) {
	if !slices.ContainsFunc(s.Egress, func(e Egress) bool { return e.Port == port }) {
		port = 0
	}
	for _, e := range s.Egress {
		if e.Port == port && e.Imports(namespace, hostname) {
			found = append(found, e)
		}
	}
	return found
}
