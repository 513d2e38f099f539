package routemodel

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

// MaxValueMismatches bounds the entries of [Match.WithoutHeaders] that may each double the Envoy
// routes of one match.
const MaxValueMismatches = 6

// A Match holds conditions that a request must all meet. The zero Match takes every request.
type Match struct {
	Path           StringMatch  `json:"path,omitzero"` // without the query
	IgnorePathCase bool         `json:"ignorePathCase,omitempty"`
	Method         StringMatch  `json:"method,omitzero"`
	Authority      StringMatch  `json:"authority,omitzero"`
	Scheme         StringMatch  `json:"scheme,omitzero"`
	Headers        []NamedMatch `json:"headers,omitempty"`        // names are in lower case, but for claims
	WithoutHeaders []NamedMatch `json:"withoutHeaders,omitempty"` // a request must meet none of these
	Query          []NamedMatch `json:"query,omitempty"`
}

// CatchAll reports whether the match plainly takes every request.
func (m Match) CatchAll() bool {
	anyPath := m.Path.Kind == Any || m.Path.Kind == Prefix && m.Path.Accepts("/") || m.Path == StringMatch{Regex, ".*"}
	return anyPath && m.Method.Kind == Any && m.Authority.Kind == Any && m.Scheme.Kind == Any &&
		len(m.Headers)+len(m.WithoutHeaders)+len(m.Query) == 0
}

// Key returns a text that is the same for matches with the same conditions, in whatever order.
func (m Match) Key() string {
	sorted := func(list []NamedMatch) []NamedMatch {
		return slices.SortedFunc(slices.Values(list), func(a, b NamedMatch) int { return strings.Compare(a.Name, b.Name) })
	}
	return fmt.Sprintf("%t %q %q %q %q", m.IgnorePathCase, []StringMatch{m.Path, m.Method, m.Authority, m.Scheme},
		sorted(m.Headers), sorted(m.WithoutHeaders), sorted(m.Query))
}

// A NamedMatch tests a header or a query parameter, which must be present.
type NamedMatch struct {
	Name string `json:"name"`
	StringMatch
}

// ClaimPrefix begins a header's name in a match that tests a claim of the request's verified token instead.
const ClaimPrefix = "@request.auth.claims"

// Claim returns the path to the claim that a name such as "@request.auth.claims[a][b]" stands for,
// or nil for a header.
func (m NamedMatch) Claim() []string {
	path, isClaim := strings.CutPrefix(m.Name, ClaimPrefix)
	if !isClaim {
		return nil
	}
	return validate.ClaimPath(path)
}

// A StringMatch tests a value. The zero StringMatch takes any.
type StringMatch struct {
	Kind  MatchKind `json:"kind,omitempty"`
	Value string    `json:"value,omitempty"`
}

// A MatchKind is a way to compare.
type MatchKind string

// The kinds of match.
const (
	Any    MatchKind = ""
	Exact  MatchKind = "exact"
	Prefix MatchKind = "prefix"
	Regex  MatchKind = "regex" // RE2, over the whole value
	// Segments is a prefix of whole path segments. Its value is not empty, and does not end in a slash.
	Segments MatchKind = "segments"
)

// Accepts evaluates the match as a proxy would.
func (m StringMatch) Accepts(value string) bool {
	switch m.Kind {
	case Exact:
		return value == m.Value
	case Prefix:
		return strings.HasPrefix(value, m.Value)
	case Segments:
		return strings.HasPrefix(value+"/", m.Value+"/")
	case Regex:
		matched, err := regexp.MatchString("^(?:"+m.Value+")$", value)
		return matched && err == nil
	default:
		return true
	}
}
