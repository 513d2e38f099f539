package rulebook

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
)

// wildcards is the one key under which rules for wildcard hosts are filed. They are few, and any
// host may have to consider them.
const wildcards = "*"

func hostKey(host string) string {
	if strings.HasPrefix(host, "*") {
		return wildcards
	}
	return host
}

// specificity grades how closely a rule's host fits a hostname: zero if it does not match.
func specificity(pattern, hostname string) int {
	switch {
	case pattern == hostname:
		return math.MaxInt
	case hostmatch.Covers(pattern, hostname):
		return len(pattern)
	}
	return 0
}

// HostRules are the rules that may apply to one hostname: the most specific first, then the oldest.
type HostRules struct {
	book         *Book
	hostname     string
	destinations []*DestinationRule
	virtuals     []*VirtualService
}

// ForHost returns the rules that match a hostname, for any client.
func (b *Book) ForHost(c *incr.Ctx, hostname string) HostRules { return b.byHost.Get(c, hostname) }

func (h HostRules) equal(other HostRules) bool {
	return slices.Equal(h.destinations, other.destinations) && slices.Equal(h.virtuals, other.virtuals)
}

func (b *Book) gatherHostRules(c *incr.Ctx, hostname string) HostRules {
	h := HostRules{book: b, hostname: hostname}
	for _, key := range slices.Compact([]string{hostKey(hostname), wildcards}) {
		h.destinations = append(h.destinations, b.destinations.get(c, key)...)
		h.virtuals = append(h.virtuals, b.virtuals.get(c, key)...)
	}
	h.destinations = bestFitFirst(h.destinations, h.destinationFit)
	h.virtuals = bestFitFirst(h.virtuals, h.virtualFit)
	return h
}

func bestFitFirst[R comparable](found []R, fit func(R) int) (fitting []R) {
	for _, rule := range found {
		if fit(rule) > 0 && !slices.Contains(fitting, rule) {
			fitting = append(fitting, rule)
		}
	}
	slices.SortStableFunc(fitting, func(a, b R) int { return cmp.Compare(fit(b), fit(a)) })
	return fitting
}

// Particular returns the namespaces whose clients may get other rules for the host than a client
// of no namespace does, among other entries of exportTo.
func (h HostRules) Particular() (namespaces []string) {
	add := func(own string, export registry.ExportTo) {
		if namespaces = append(namespaces, own); !export.Public() {
			namespaces = append(namespaces, export...)
		}
	}
	for _, rule := range h.destinations {
		add(rule.Namespace, exportOr(rule.Spec.GetExportTo(), h.book.config.DefaultDestinationRuleExportTo))
	}
	for _, rule := range h.virtuals {
		add(rule.Namespace, h.book.virtualExport(rule))
	}
	return namespaces
}

func exportOr(declared []string, fallback registry.ExportTo) registry.ExportTo {
	if len(declared) == 0 {
		return fallback
	}
	return declared
}
