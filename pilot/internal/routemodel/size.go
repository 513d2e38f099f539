package routemodel

import (
	"encoding/json"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

// Rough figures for what Envoy allocates.
const (
	routeBytes       = 4 << 10
	filterChainBytes = 16 << 10
	bytesPerPrinted  = 4   // it keeps the config beside what it builds from it
	listItemBytes    = 512 // a backend, a mirror, a header to match or edit, a server name
	regexBytes       = 2 << 10
	instructionBytes = 32
)

// Bytes estimates the memory that the rule takes in Envoy.
func (r HTTPRule) Bytes() int {
	m, a := r.Match, r.Action
	matches := []StringMatch{m.Path, m.Method, m.Authority, m.Scheme}
	for _, list := range [][]NamedMatch{m.Headers, m.WithoutHeaders, m.Query} {
		for _, named := range list {
			matches = append(matches, named.StringMatch)
		}
	}
	if a.CORS != nil {
		matches = append(matches, a.CORS.Origins...)
	}
	bytes := routeBytes + printedBytes(r) + listItemBytes*a.Edits.count()
	if forward := a.Forward; forward != nil {
		bytes += listItemBytes * len(forward.Mirrors)
		for _, backend := range forward.Backends {
			bytes += listItemBytes * (1 + backend.Edits.count())
		}
		if forward.Path.Kind == ReplaceRegex {
			matches = append(matches, StringMatch{Regex, forward.Path.Pattern})
		}
	}
	for _, match := range matches {
		if match.Kind != Any {
			bytes += listItemBytes
		}
		if match.Kind == Regex {
			bytes += regexBytes + instructionBytes*validate.RegexInstructions(match.Value)
		}
	}
	// Each header that must not have a value which matches the empty one doubles the routes.
	doublings := 0
	for _, without := range m.WithoutHeaders {
		if without.Kind != Any && without.Accepts("") {
			doublings++
		}
	}
	return bytes << min(doublings, MaxValueMismatches)
}

// Bytes estimates the memory that the rule takes in Envoy, which has a filter chain for each subnet.
func (r L4Rule) Bytes() int {
	subnets := max(1, len(r.Subnets))
	r.Subnets = nil
	return subnets * (filterChainBytes + printedBytes(r) + listItemBytes*(len(r.SNI)+len(r.Backends)))
}

func (e Edits) count() int {
	return len(e.Request.Remove) + e.Request.Writes() + len(e.Response.Remove) + e.Response.Writes()
}

func printedBytes[R HTTPRule | L4Rule](rule R) int {
	printed, _ := json.Marshal(rule) // only a number that is not finite could fail, and none is valid
	return bytesPerPrinted * len(printed)
}
