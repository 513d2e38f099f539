package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
)

const maxQueryNameBytes = 1024 // Envoy's

// MaxValueMismatches bounds the withoutHeaders entries that may each double the routes of one match.
const MaxValueMismatches = 6

func (f field) httpMatch(m *networking.HTTPMatchRequest) {
	f.clientMatch(m)
	f.at("uri").stringMatch(m.Uri)
	f.at("scheme").stringMatch(m.Scheme)
	f.at("method").stringMatch(m.Method)
	f.at("authority").stringMatch(m.Authority)
	m.Headers = f.at("headers").headerMatches(m.Headers)
	m.WithoutHeaders = f.at("withoutHeaders").headerMatches(m.WithoutHeaders)
	f.at("withoutHeaders").valueMismatches(m.WithoutHeaders)
	for _, name := range []string{"uri", "scheme", "method", "authority"} {
		if _, listed := m.Headers[name]; listed {
			f.at("headers").warn(name, "this key is ignored among the headers", "move it up, beside headers")
			delete(m.Headers, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.QueryParams)) {
		f.at("queryParams").queryName(name)
		f.at("queryParams").at(name).stringMatch(m.QueryParams[name])
	}
}

// headerMatches returns the matches under lower-case names, which gRPC needs.
func (f field) headerMatches(written map[string]*networking.StringMatch) map[string]*networking.StringMatch {
	if len(written) == 0 {
		return nil
	}
	matches := make(map[string]*networking.StringMatch, len(written))
	for _, name := range slices.Sorted(maps.Keys(written)) {
		f.headerName(name)
		f.at(name).stringMatch(written[name])
		lower := strings.ToLower(name)
		if _, taken := matches[lower]; taken {
			f.repeats(name)
		}
		matches[lower] = written[name]
	}
	return matches
}

func (f field) valueMismatches(matches map[string]*networking.StringMatch) {
	withValue := 0
	for _, m := range matches {
		if m.GetMatchType() != nil {
			withValue++
		}
	}
	if withValue > MaxValueMismatches {
		f.warn("", fmt.Sprintf("tests %d values; for gRPC clients, and for tests that an empty value passes, those past the limit "+
			"are met only by the header's absence", withValue), fmt.Sprintf("keep to the limit of %d", MaxValueMismatches))
	}
}

func (f field) queryName(name string) {
	if name == "" {
		f.invalid("", "a query parameter has no name", "name it")
	}
	f.atMost(len(name), maxQueryNameBytes, "bytes in a name")
}

func (f field) stringMatch(m *networking.StringMatch) {
	if regex, ok := m.GetMatchType().(*networking.StringMatch_Regex); ok {
		f.at("regex").regex(regex.Regex)
	}
}
