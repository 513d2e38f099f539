package virtualservice

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

func checkHTTPMatch(f validate.Field, m *networking.HTTPMatchRequest) {
	checkClientMatch(f, m)
	checkStringMatch(f.At("uri"), m.Uri)
	checkStringMatch(f.At("scheme"), m.Scheme)
	checkStringMatch(f.At("method"), m.Method)
	checkStringMatch(f.At("authority"), m.Authority)
	m.Headers = checkHeaderMatches(f.At("headers"), m.Headers)
	m.WithoutHeaders = checkHeaderMatches(f.At("withoutHeaders"), m.WithoutHeaders)
	checkValueMismatches(f.At("withoutHeaders"), m.WithoutHeaders)
	for _, name := range []string{"uri", "scheme", "method", "authority"} {
		if _, listed := m.Headers[name]; listed {
			f.At("headers").Warn(name, "this key is ignored among the headers", "move it up, beside headers")
			delete(m.Headers, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.QueryParams)) {
		f.At("queryParams").QueryName(name)
		checkValueMatch(f.At("queryParams").At(name), m.QueryParams[name])
	}
}

// checkHeaderMatches returns the matches under lower-case names, which gRPC needs.
func checkHeaderMatches(f validate.Field, written map[string]*networking.StringMatch) map[string]*networking.StringMatch {
	if len(written) == 0 {
		return nil
	}
	matches := make(map[string]*networking.StringMatch, len(written))
	for _, name := range slices.Sorted(maps.Keys(written)) {
		canonical := strings.ToLower(name)
		if strings.HasPrefix(canonical, routemodel.ClaimPrefix) {
			canonical = checkClaimName(f, name)
		} else {
			f.HeaderName(name)
		}
		checkValueMatch(f.At(name), written[name])
		if _, taken := matches[canonical]; taken {
			f.Repeats(name)
		}
		matches[canonical] = written[name]
	}
	return matches
}

func checkValueMismatches(f validate.Field, matches map[string]*networking.StringMatch) {
	withValue := 0
	for _, m := range matches {
		if m.GetMatchType() != nil {
			withValue++
		}
	}
	if withValue > routemodel.MaxValueMismatches {
		f.Warn("", fmt.Sprintf("tests %d values; for gRPC clients, and for tests that an empty value passes, those past the limit "+
			"are met only by the header's absence", withValue), fmt.Sprintf("keep to the limit of %d", routemodel.MaxValueMismatches))
	}
}

// checkValueMatch is for a header or a query parameter. There Istio reads the regex "*" as any value.
func checkValueMatch(f validate.Field, m *networking.StringMatch) {
	if m.GetRegex() == "*" {
		m.MatchType = nil
	}
	checkStringMatch(f, m)
}

func checkStringMatch(f validate.Field, m *networking.StringMatch) {
	if regex, ok := m.GetMatchType().(*networking.StringMatch_Regex); ok {
		f.At("regex").Regex(regex.Regex)
	}
}

func compileMatch(m *networking.HTTPMatchRequest) routemodel.Match {
	return routemodel.Match{
		Path: compileString(m.GetUri()), IgnorePathCase: m.GetIgnoreUriCase(),
		Method: compileString(m.GetMethod()), Authority: compileString(m.GetAuthority()), Scheme: compileString(m.GetScheme()),
		Headers: compileNamed(m.GetHeaders()), WithoutHeaders: compileNamed(m.GetWithoutHeaders()), Query: compileNamed(m.GetQueryParams()),
	}
}

func compileNamed(written map[string]*networking.StringMatch) (matches []routemodel.NamedMatch) {
	for _, name := range slices.Sorted(maps.Keys(written)) {
		matches = append(matches, routemodel.NamedMatch{Name: name, StringMatch: compileString(written[name])})
	}
	return matches
}

func compileString(m *networking.StringMatch) routemodel.StringMatch {
	switch m := m.GetMatchType().(type) {
	case *networking.StringMatch_Exact:
		return routemodel.StringMatch{Kind: routemodel.Exact, Value: m.Exact}
	case *networking.StringMatch_Prefix:
		return routemodel.StringMatch{Kind: routemodel.Prefix, Value: m.Prefix}
	case *networking.StringMatch_Regex:
		return routemodel.StringMatch{Kind: routemodel.Regex, Value: m.Regex}
	}
	return routemodel.StringMatch{}
}
