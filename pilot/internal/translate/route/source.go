package route

import (
	"slices"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/rules"
	"github.com/fairway-mesh/fairway/registry"
)

func (c Context) selectedBy(s rules.ClientMatch) bool {
	return (s.GetPort() == 0 || s.GetPort() == uint32(c.Port)) &&
		rules.BindsToMesh(s.GetGateways()) &&
		(s.GetSourceNamespace() == "" || s.GetSourceNamespace() == c.Namespace) &&
		c.Labels.Contains(s.GetSourceLabels())
}

// orEverything stands in a nil match, which has no conditions, for a rule that lists none.
func orEverything[M any](matches []*M) []*M {
	if len(matches) == 0 {
		return []*M{nil}
	}
	return matches
}

// SourceLabels returns the selectors of client labels that the routes of vs depend on.
func SourceLabels(vs *networking.VirtualService) (all []registry.Labels) {
	for _, s := range selectors(vs) {
		if labels := s.GetSourceLabels(); len(labels) > 0 {
			all = append(all, labels)
		}
	}
	return all
}

// UsesSourceNamespace reports whether the routes of vs depend on the client's namespace.
func UsesSourceNamespace(vs *networking.VirtualService) bool {
	return slices.ContainsFunc(selectors(vs), func(s rules.ClientMatch) bool { return s.GetSourceNamespace() != "" })
}

func selectors(vs *networking.VirtualService) []rules.ClientMatch {
	var all []rules.ClientMatch
	for _, rule := range vs.GetHttp() {
		all = appendSelectors(all, rule.GetMatch())
	}
	for _, rule := range vs.GetTls() {
		all = appendSelectors(all, rule.GetMatch())
	}
	for _, rule := range vs.GetTcp() {
		all = appendSelectors(all, rule.GetMatch())
	}
	return all
}

func appendSelectors[S rules.ClientMatch](all []rules.ClientMatch, matches []S) []rules.ClientMatch {
	for _, m := range matches {
		if rules.BindsToMesh(m.GetGateways()) {
			all = append(all, m)
		}
	}
	return all
}
