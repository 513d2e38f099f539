package route

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// maxAlternatives bounds the routes that one match becomes. Past it, a further withoutHeaders
// entry that would double them is met only by the header's absence.
const maxAlternatives = 1 << virtualservice.MaxValueMismatches

// requestMatches returns route matches of which a request meets one exactly when it meets m.
func requestMatches(m *networking.HTTPMatchRequest, proxyless bool) []*routev3.RouteMatch {
	if proxyless && !testableByGRPC(m) {
		return nil
	}
	match := pathMatch(m.GetUri())
	if m.GetIgnoreUriCase() {
		match.CaseSensitive = wrapperspb.Bool(false)
	}
	if !proxyless {
		match.Headers = pseudoHeaderMatches(m)
	}
	for _, name := range slices.Sorted(maps.Keys(m.GetHeaders())) {
		match.Headers = append(match.Headers, headerMatch(name, m.GetHeaders()[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(m.GetQueryParams())) {
		match.QueryParameters = append(match.QueryParameters, queryMatch(name, m.GetQueryParams()[name]))
	}

	matches := []*routev3.RouteMatch{match}
	for _, name := range slices.Sorted(maps.Keys(m.GetWithoutHeaders())) {
		ways := headerMismatches(name, m.GetWithoutHeaders()[name], proxyless)
		if len(matches) >= maxAlternatives {
			ways = ways[:1]
		}
		matches = withOneOf(matches, ways)
	}
	return matches
}

// testableByGRPC reports whether a gRPC client, which sees only a call's path and metadata, can
// tell that a call meets m.
func testableByGRPC(m *networking.HTTPMatchRequest) bool {
	for _, headers := range []map[string]*networking.StringMatch{m.GetHeaders(), m.GetWithoutHeaders()} {
		for name := range headers {
			if name == "host" || strings.HasPrefix(name, ":") || strings.HasSuffix(name, "-bin") {
				return false
			}
		}
	}
	return m.GetScheme() == nil && m.GetAuthority() == nil && len(m.GetQueryParams()) == 0 &&
		accepts(m.GetMethod(), http.MethodPost)
}

func matchesEverything(m *routev3.RouteMatch) bool {
	_, byPrefix := m.GetPathSpecifier().(*routev3.RouteMatch_Prefix)
	return byPrefix && (m.GetPrefix() == "" || m.GetPrefix() == "/") &&
		len(m.GetHeaders()) == 0 && len(m.GetQueryParameters()) == 0
}

func pathMatch(uri *networking.StringMatch) *routev3.RouteMatch {
	switch uri := uri.GetMatchType().(type) {
	case *networking.StringMatch_Exact:
		return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Path{Path: uri.Exact}}
	case *networking.StringMatch_Prefix:
		return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: uri.Prefix}}
	case *networking.StringMatch_Regex:
		return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_SafeRegex{
			SafeRegex: &matcherv3.RegexMatcher{Regex: uri.Regex},
		}}
	}
	return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: "/"}}
}

func pseudoHeaderMatches(m *networking.HTTPMatchRequest) []*routev3.HeaderMatcher {
	var headers []*routev3.HeaderMatcher
	add := func(name string, value *networking.StringMatch) {
		if value != nil {
			headers = append(headers, headerMatch(name, value))
		}
	}
	add(":method", m.GetMethod())
	add(":authority", m.GetAuthority())
	add(":scheme", m.GetScheme())
	return headers
}

func headerMatch(name string, m *networking.StringMatch) *routev3.HeaderMatcher {
	if name == "host" {
		name = ":authority" // where Envoy keeps it, whatever the HTTP version
	}
	if value := stringMatch(m); value != nil {
		return typed.Header(name, value)
	}
	return headerPresence(name, true)
}

func headerPresence(name string, present bool) *routev3.HeaderMatcher {
	return &routev3.HeaderMatcher{Name: name, HeaderMatchSpecifier: &routev3.HeaderMatcher_PresentMatch{PresentMatch: present}}
}

// headerMismatches returns the ways in which a request can fail to match a header: by lacking it,
// or by having another value. An inverted matcher covers only the second. Envoy can fold the first
// into it by reading a missing header as empty, but gRPC cannot.
func headerMismatches(name string, m *networking.StringMatch, proxyless bool) []*routev3.HeaderMatcher {
	differs := headerMatch(name, m)
	absent := headerPresence(differs.GetName(), false)
	if differs.GetStringMatch() == nil {
		return []*routev3.HeaderMatcher{absent}
	}
	differs.InvertMatch = true
	if proxyless || accepts(m, "") {
		return []*routev3.HeaderMatcher{absent, differs}
	}
	differs.TreatMissingHeaderAsEmpty = true
	return []*routev3.HeaderMatcher{differs}
}

func withOneOf(matches []*routev3.RouteMatch, headers []*routev3.HeaderMatcher) []*routev3.RouteMatch {
	var product []*routev3.RouteMatch
	for _, match := range matches {
		for _, header := range headers {
			extended := proto.CloneOf(match)
			extended.Headers = append(extended.Headers, header)
			product = append(product, extended)
		}
	}
	return product
}

func queryMatch(name string, m *networking.StringMatch) *routev3.QueryParameterMatcher {
	query := &routev3.QueryParameterMatcher{Name: name}
	if value := stringMatch(m); value != nil {
		query.QueryParameterMatchSpecifier = &routev3.QueryParameterMatcher_StringMatch{StringMatch: value}
	} else {
		query.QueryParameterMatchSpecifier = &routev3.QueryParameterMatcher_PresentMatch{PresentMatch: true}
	}
	return query
}

// stringMatch returns nil for a match that takes any value, which Envoy has no matcher for.
func stringMatch(m *networking.StringMatch) *matcherv3.StringMatcher {
	switch m := m.GetMatchType().(type) {
	case *networking.StringMatch_Exact:
		return typed.Exact(m.Exact)
	case *networking.StringMatch_Prefix:
		if m.Prefix != "" {
			return typed.Prefix(m.Prefix)
		}
	case *networking.StringMatch_Regex:
		return typed.Regex(m.Regex)
	}
	return nil
}

// accepts evaluates a match as a client would.
func accepts(m *networking.StringMatch, value string) bool {
	switch m := m.GetMatchType().(type) {
	case *networking.StringMatch_Exact:
		return value == m.Exact
	case *networking.StringMatch_Prefix:
		return strings.HasPrefix(value, m.Prefix)
	case *networking.StringMatch_Regex:
		matched, err := regexp.MatchString("^(?:"+m.Regex+")$", value)
		return matched && err == nil
	}
	return true
}
