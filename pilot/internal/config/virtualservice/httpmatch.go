package virtualservice

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

// MaxValueMismatches bounds the withoutHeaders entries that may each double the routes of one match.
const MaxValueMismatches = 6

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
		checkStringMatch(f.At("queryParams").At(name), m.QueryParams[name])
	}
}

// checkHeaderMatches returns the matches under lower-case names, which gRPC needs.
func checkHeaderMatches(f validate.Field, written map[string]*networking.StringMatch) map[string]*networking.StringMatch {
	if len(written) == 0 {
		return nil
	}
	matches := make(map[string]*networking.StringMatch, len(written))
	for _, name := range slices.Sorted(maps.Keys(written)) {
		f.HeaderName(name)
		checkStringMatch(f.At(name), written[name])
		lower := strings.ToLower(name)
		if _, taken := matches[lower]; taken {
			f.Repeats(name)
		}
		matches[lower] = written[name]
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
	if withValue > MaxValueMismatches {
		f.Warn("", fmt.Sprintf("tests %d values; for gRPC clients, and for tests that an empty value passes, those past the limit "+
			"are met only by the header's absence", withValue), fmt.Sprintf("keep to the limit of %d", MaxValueMismatches))
	}
}

func checkStringMatch(f validate.Field, m *networking.StringMatch) {
	if regex, ok := m.GetMatchType().(*networking.StringMatch_Regex); ok {
		f.At("regex").Regex(regex.Regex)
	}
}
