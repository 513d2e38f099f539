package rulebook

import (
	"fmt"
	"iter"
	"slices"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

func virtualKeys(rule *VirtualService) (keys []string) {
	for _, host := range rule.Spec.GetHosts() {
		keys = append(keys, hostKey(host))
	}
	return keys
}

func (h HostRules) virtualFit(rule *VirtualService) (best int) {
	for _, host := range rule.Spec.GetHosts() {
		best = max(best, specificity(host, h.hostname))
	}
	return best
}

func (b *Book) virtualExport(rule *VirtualService) registry.ExportTo {
	return exportOr(rule.Spec.GetExportTo(), b.config.DefaultVirtualServiceExportTo)
}

// VirtualService returns the client's rule for the host, or nil: the most specific one that it
// imports, then one exported to its namespace in particular, then the oldest.
func (h HostRules) VirtualService(client Client) (best *VirtualService) {
	for _, rule := range h.virtuals {
		export := h.book.virtualExport(rule)
		switch {
		case best != nil && h.virtualFit(rule) < h.virtualFit(best):
			return best
		case !export.Reaches(rule.Namespace, client.Namespace) || !client.Scope.Imports(rule.Namespace, h.hostname):
		case !export.Public():
			return rule
		case best == nil:
			best = rule
		}
	}
	return best
}

// RoutedHosts returns the set of hosts that the VirtualServices of one namespace, or of all, name.
func (b *Book) RoutedHosts(c *incr.Ctx, namespace string) pmap.Map[bool] {
	return b.routedHosts.Get(c, namespace)
}

// listRoutedHosts brings the sets of routed hosts in line, for the hosts of a rule that came or went.
func (b *Book) listRoutedHosts(changed *VirtualService) {
	if changed == nil {
		return
	}
	for _, host := range changed.Spec.GetHosts() {
		anywhere, inNamespace := false, false
		for _, rule := range b.virtuals.index.Peek(hostKey(host)).All() {
			if slices.Contains(rule.Spec.GetHosts(), host) {
				anywhere, inNamespace = true, inNamespace || rule.Namespace == changed.Namespace
			}
		}
		b.routedHosts.Put(changed.Namespace, host, inNamespace)
		b.routedHosts.Put(aggregate.AllNamespaces, host, anywhere)
	}
}

// A Field is the place of a destination in a VirtualService.
type Field struct {
	format      string
	rule, index int
}

func (f Field) String() string {
	if f.index < 0 {
		return fmt.Sprintf(f.format, f.rule)
	}
	return fmt.Sprintf(f.format, f.rule, f.index)
}

// Destinations yields everywhere that a VirtualService sends or mirrors traffic.
func Destinations(spec *networking.VirtualService) iter.Seq2[Field, *networking.Destination] {
	return func(yield func(Field, *networking.Destination) bool) {
		for i, rule := range spec.GetHttp() {
			if !yieldEach(yield, "spec.http[%d].route[%d].destination", i, rule.GetRoute()) ||
				!yieldEach(yield, "spec.http[%d].mirrors[%d].destination", i, rule.GetMirrors()) ||
				rule.GetMirror() != nil && !yield(Field{"spec.http[%d].mirror", i, -1}, rule.GetMirror()) {
				return
			}
		}
		for i, rule := range spec.GetTls() {
			if !yieldEach(yield, "spec.tls[%d].route[%d].destination", i, rule.GetRoute()) {
				return
			}
		}
		for i, rule := range spec.GetTcp() {
			if !yieldEach(yield, "spec.tcp[%d].route[%d].destination", i, rule.GetRoute()) {
				return
			}
		}
	}
}

type destined interface {
	GetDestination() *networking.Destination
}

func yieldEach[D destined](yield func(Field, *networking.Destination) bool, format string, rule int, list []D) bool {
	for i, item := range list {
		if !yield(Field{format, rule, i}, item.GetDestination()) {
			return false
		}
	}
	return true
}
