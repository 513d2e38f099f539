package route

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// maxAlternatives bounds the routes that one match becomes. Past it, a further withoutHeaders
// entry that would double them is met only by the header's absence.
const maxAlternatives = 1 << routemodel.MaxValueMismatches

// requestMatches returns route matches of which a request meets one exactly when it meets m.
func requestMatches(m routemodel.Match, proxyless bool) []*routev3.RouteMatch {
	if proxyless && !testableByGRPC(m) {
		return nil
	}
	if proxyless && m.Path.Kind == routemodel.Segments { // gRPC has no such matcher
		whole, below := m, m
		whole.Path.Kind = routemodel.Exact
		below.Path = routemodel.StringMatch{Kind: routemodel.Prefix, Value: m.Path.Value + "/"}
		return append(requestMatches(whole, proxyless), requestMatches(below, proxyless)...)
	}
	match := pathMatch(m.Path)
	if m.IgnorePathCase {
		match.CaseSensitive = wrapperspb.Bool(false)
	}
	if !proxyless {
		match.Headers = pseudoHeaderMatches(m)
	}
	for _, header := range m.Headers {
		if header.Claim() != nil {
			match.DynamicMetadata = append(match.DynamicMetadata, claimMatch(header))
		} else {
			match.Headers = append(match.Headers, headerMatch(header.Name, header.StringMatch))
		}
	}
	for _, parameter := range m.Query {
		match.QueryParameters = append(match.QueryParameters, queryMatch(parameter.Name, parameter.StringMatch))
	}

	matches := []*routev3.RouteMatch{match}
	for _, header := range m.WithoutHeaders {
		if header.Claim() != nil {
			mismatch := claimMatch(header)
			mismatch.Invert = true
			for _, match := range matches {
				match.DynamicMetadata = append(match.DynamicMetadata, mismatch)
			}
			continue
		}
		ways := headerMismatches(header.Name, header.StringMatch, proxyless)
		if len(matches) >= maxAlternatives {
			ways = ways[:1]
		}
		matches = withOneOf(matches, ways)
	}
	return matches
}

// testableByGRPC reports whether a gRPC client, which sees only a call's path and metadata, can
// tell that a call meets m.
func testableByGRPC(m routemodel.Match) bool {
	for _, header := range slices.Concat(m.Headers, m.WithoutHeaders) {
		if header.Name == "host" || strings.HasPrefix(header.Name, ":") || strings.HasSuffix(header.Name, "-bin") || header.Claim() != nil {
			return false
		}
	}
	return m.Scheme.Kind == routemodel.Any && m.Authority.Kind == routemodel.Any && len(m.Query) == 0 && m.Method.Accepts(http.MethodPost)
}

func matchesEverything(m *routev3.RouteMatch) bool {
	_, byPrefix := m.GetPathSpecifier().(*routev3.RouteMatch_Prefix)
	return byPrefix && (m.GetPrefix() == "" || m.GetPrefix() == "/") && testsOnlyPath(m)
}

func testsOnlyPath(m *routev3.RouteMatch) bool {
	return len(m.GetHeaders())+len(m.GetQueryParameters())+len(m.GetDynamicMetadata()) == 0
}

func claimMatch(m routemodel.NamedMatch) *matcherv3.MetadataMatcher {
	return typed.Claim(m.Claim(), cmp.Or(stringMatch(m.StringMatch), typed.NotEmpty()))
}

func pathMatch(path routemodel.StringMatch) *routev3.RouteMatch {
	switch path.Kind {
	case routemodel.Exact:
		return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Path{Path: path.Value}}
	case routemodel.Prefix:
		return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: path.Value}}
	case routemodel.Segments:
		return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_PathSeparatedPrefix{PathSeparatedPrefix: path.Value}}
	case routemodel.Regex:
		return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_SafeRegex{SafeRegex: &matcherv3.RegexMatcher{Regex: path.Value}}}
	default:
		return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: "/"}}
	}
}

func pseudoHeaderMatches(m routemodel.Match) []*routev3.HeaderMatcher {
	var headers []*routev3.HeaderMatcher
	add := func(name string, value routemodel.StringMatch) {
		if value.Kind != routemodel.Any {
			headers = append(headers, headerMatch(name, value))
		}
	}
	add(":method", m.Method)
	add(":authority", m.Authority)
	add(":scheme", m.Scheme)
	return headers
}

func headerMatch(name string, m routemodel.StringMatch) *routev3.HeaderMatcher {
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
func headerMismatches(name string, m routemodel.StringMatch, proxyless bool) []*routev3.HeaderMatcher {
	differs := headerMatch(name, m)
	absent := headerPresence(differs.GetName(), false)
	if differs.GetStringMatch() == nil {
		return []*routev3.HeaderMatcher{absent}
	}
	differs.InvertMatch = true
	if proxyless || m.Accepts("") {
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

func queryMatch(name string, m routemodel.StringMatch) *routev3.QueryParameterMatcher {
	query := &routev3.QueryParameterMatcher{Name: name}
	if value := stringMatch(m); value != nil {
		query.QueryParameterMatchSpecifier = &routev3.QueryParameterMatcher_StringMatch{StringMatch: value}
	} else {
		query.QueryParameterMatchSpecifier = &routev3.QueryParameterMatcher_PresentMatch{PresentMatch: true}
	}
	return query
}

// stringMatch returns nil for a match that takes any value, which Envoy has no matcher for.
func stringMatch(m routemodel.StringMatch) *matcherv3.StringMatcher {
	switch {
	case m.Kind == routemodel.Exact:
		return typed.Exact(m.Value)
	case m.Kind == routemodel.Prefix && m.Value != "":
		return typed.Prefix(m.Value)
	case m.Kind == routemodel.Regex:
		return typed.Regex(m.Value)
	}
	return nil
}
