package scrape

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// perService are the roots of the statistics that Envoy keeps for each Service that it knows, called
// or not. A root is followed by the name of an owner: a cluster, a listener or a filter.
var perService = []string{"cluster.", "listener.", "http.", "tcp."}

// trafficCounters finds the counters of which one has been used once their owner has seen traffic.
const trafficCounters = `^(cluster\..*\.upstream_(cx_total|rq_total|cx_none_healthy)|(listener|http|tcp)\..*\.downstream_cx_total)$`

// tcpPolicies finds the one set of counters that all TCP listeners share, though it is under such a root.
const tcpPolicies = `^tcp\.+rbac\.`

// maxFilterBytes keeps a request within the 60 KB of headers that Envoy's admin interface takes.
const maxFilterBytes = 48 << 10

// filterFor returns the pattern for Envoy's statistics that a scrape has: those that exist once in a
// proxy, those of owners in use, and those that a matcher asks for. Envoy then prints no others,
// which would take it far longer than it takes to skip them.
//
// used is Envoy's list of the [trafficCounters] in use.
func filterFor(used string, matcher proxy.StatsMatcher) string {
	owners := map[string][]string{} // by root
	for line := range strings.Lines(used) {
		root, rest, _ := strings.Cut(line, ".")
		if end := strings.LastIndexByte(rest, '.'); end > 0 && !strings.Contains(rest, ".worker_") {
			owners[root] = append(owners[root], regexp.QuoteMeta(rest[:end]))
		}
	}
	byRoot := map[string]string{}
	for root, names := range owners {
		slices.Sort(names)
		byRoot[root] = "^" + root + `\.(?:` + strings.Join(slices.Compact(names), "|") + `)\.`
	}
	always := append(patternsOf(matcher), tcpPolicies, "^"+withoutPrefixes(perService))
	join := func() string { return strings.Join(slices.Concat(always, slices.Sorted(maps.Values(byRoot))), "|") }

	// A proxy that calls too many Services to list them shows all that it knows.
	for _, root := range slices.SortedFunc(maps.Keys(byRoot), func(a, b string) int { return cmp.Compare(len(byRoot[b]), len(byRoot[a])) }) {
		if len(url.QueryEscape(join())) > maxFilterBytes {
			byRoot[root] = "^" + root + `\.`
		}
	}
	return join()
}

func patternsOf(matcher proxy.StatsMatcher) (patterns []string) {
	for _, prefix := range matcher.Prefixes {
		patterns = append(patterns, "^"+regexp.QuoteMeta(prefix))
	}
	for _, suffix := range matcher.Suffixes {
		patterns = append(patterns, regexp.QuoteMeta(suffix)+"$")
	}
	for _, pattern := range matcher.Regexps {
		patterns = append(patterns, "^(?:"+pattern+")$")
	}
	return patterns
}

// withoutPrefixes returns a pattern for the start of a name that differs from each of the prefixes,
// of which none may begin another. RE2 has no negation, so it lists the places where they can differ.
func withoutPrefixes(prefixes []string) string {
	rests := map[string][]string{} // by first character
	for _, prefix := range prefixes {
		rests[prefix[:1]] = append(rests[prefix[:1]], prefix[1:])
	}
	firsts := slices.Sorted(maps.Keys(rests))
	pattern := "[^" + strings.Join(firsts, "") + "]"
	for _, first := range firsts {
		if rests[first][0] != "" {
			pattern += "|" + regexp.QuoteMeta(first) + withoutPrefixes(rests[first])
		}
	}
	return "(?:" + pattern + ")"
}
