package virtualservice

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

// inherit returns a delegate's rule as it applies below a rule of its root: within the root's matches,
// and with the root's settings wherever it has none. It fails for a rule that reaches outside them.
func inherit(root, own *networking.HTTPRoute) (*networking.HTTPRoute, error) {
	rule := &networking.HTTPRoute{
		Name: joinNames(root.GetName(), own.GetName()), Route: own.GetRoute(), Redirect: own.GetRedirect(), DirectResponse: own.GetDirectResponse(),
		Rewrite: cmp.Or(own.GetRewrite(), root.GetRewrite()), Timeout: cmp.Or(own.GetTimeout(), root.GetTimeout()),
		Retries: cmp.Or(own.GetRetries(), root.GetRetries()), Fault: cmp.Or(own.GetFault(), root.GetFault()),
		CorsPolicy: cmp.Or(own.GetCorsPolicy(), root.GetCorsPolicy()), Headers: cmp.Or(own.GetHeaders(), root.GetHeaders()),
	}
	mirroring := root
	if own.GetMirror() != nil || len(own.GetMirrors()) > 0 {
		mirroring = own
	}
	rule.Mirror, rule.Mirrors = mirroring.GetMirror(), mirroring.GetMirrors()
	rule.MirrorPercentage = cmp.Or(own.GetMirrorPercentage(), root.GetMirrorPercentage())
	if combinedWrites(rule) > routemodel.MaxHeaderWrites {
		return nil, fmt.Errorf("together they write more than %d headers", routemodel.MaxHeaderWrites)
	}

	switch pairs := len(root.GetMatch()) * len(own.GetMatch()); {
	case pairs == 0:
		rule.Match = slices.Concat(root.GetMatch(), own.GetMatch())
		return rule, nil
	case pairs > maxMatchPairs:
		return nil, fmt.Errorf("their matches make more than %d pairs", maxMatchPairs)
	}
	for i, inner := range own.GetMatch() {
		before := len(rule.Match)
		for _, outer := range root.GetMatch() {
			if m, within := narrowMatch(outer, inner); within {
				rule.Match = append(rule.Match, m)
			}
		}
		if len(rule.Match) == before {
			return nil, fmt.Errorf("match[%d] is not within any match of that rule (a regex is within none that tests the same field)", i)
		}
	}
	return rule, nil
}

// maxMatchPairs bounds the routes that one rule of a delegate becomes.
const maxMatchPairs = 4096

func joinNames(root, own string) string {
	if root == "" || own == "" {
		return root + own
	}
	return root + "-" + own
}

// narrowMatch returns a match for the requests that meet both, if inner asks for nothing that outer excludes.
func narrowMatch(outer, inner *networking.HTTPMatchRequest) (*networking.HTTPMatchRequest, bool) {
	var n narrowing
	m := &networking.HTTPMatchRequest{
		Name: joinNames(outer.GetName(), inner.GetName()), StatPrefix: cmp.Or(inner.GetStatPrefix(), outer.GetStatPrefix()),
		Uri: n.value(outer.GetUri(), inner.GetUri()), IgnoreUriCase: inner.GetIgnoreUriCase(),
		Scheme: n.value(outer.GetScheme(), inner.GetScheme()), Method: n.value(outer.GetMethod(), inner.GetMethod()),
		Authority:       n.value(outer.GetAuthority(), inner.GetAuthority()),
		Headers:         mergeMaps(outer.GetHeaders(), inner.GetHeaders(), n.value),
		QueryParams:     mergeMaps(outer.GetQueryParams(), inner.GetQueryParams(), n.value),
		WithoutHeaders:  mergeMaps(outer.GetWithoutHeaders(), inner.GetWithoutHeaders(), n.wider),
		Port:            agreed(&n, outer.GetPort(), inner.GetPort()),
		SourceNamespace: agreed(&n, outer.GetSourceNamespace(), inner.GetSourceNamespace()),
		SourceLabels: mergeMaps(outer.GetSourceLabels(), inner.GetSourceLabels(), func(a, b string) string {
			n.require(a == b)
			return a
		}),
		Gateways: outer.GetGateways(),
	}
	n.require(outer.GetIgnoreUriCase() == inner.GetIgnoreUriCase())
	for _, gateway := range inner.GetGateways() {
		n.require(appliesOn(outer.GetGateways(), gateway))
		m.Gateways = inner.GetGateways()
	}
	return m, !n.outside
}

// A narrowing notes whether any field of a match is outside that of another.
type narrowing struct{ outside bool }

func (n *narrowing) require(within bool) { n.outside = n.outside || !within }

func (n *narrowing) value(outer, inner *networking.StringMatch) *networking.StringMatch {
	switch a, b := compileString(outer), compileString(inner); {
	case b.Kind == routemodel.Any:
		return outer
	case a.Kind == routemodel.Any:
	case a.Kind == routemodel.Prefix:
		n.require(b.Kind != routemodel.Regex && a.Accepts(b.Value))
	default:
		n.require(a.Kind == routemodel.Exact && a == b)
	}
	return inner
}

// wider returns the one of two unwanted values that also excludes the other.
func (n *narrowing) wider(outer, inner *networking.StringMatch) *networking.StringMatch {
	if compileString(inner).Kind == routemodel.Any {
		return inner
	}
	n.value(outer, inner)
	return outer
}

// agreed returns the value that either sets.
func agreed[T comparable](n *narrowing, outer, inner T) T {
	n.require(cmp.Or(outer, inner) == cmp.Or(inner, outer))
	return cmp.Or(inner, outer)
}

func mergeMaps[V any](outer, inner map[string]V, both func(outer, inner V) V) map[string]V {
	if len(outer) == 0 {
		return inner
	}
	merged := maps.Clone(outer)
	for key, value := range inner {
		if held, found := outer[key]; found {
			value = both(held, value)
		}
		merged[key] = value
	}
	return merged
}
