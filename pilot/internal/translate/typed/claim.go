package typed

import matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

// Where a request's dynamic metadata has the payload of its verified token. The names are Istio's.
const (
	JWTFilter  = "envoy.filters.http.jwt_authn"
	JWTPayload = "payload"
)

// Metadata matches a value in a filter's dynamic metadata.
func Metadata(filter string, path []string, value *matcherv3.ValueMatcher) *matcherv3.MetadataMatcher {
	m := &matcherv3.MetadataMatcher{Filter: filter, Value: value}
	for _, key := range path {
		m.Path = append(m.Path, &matcherv3.MetadataMatcher_PathSegment{Segment: &matcherv3.MetadataMatcher_PathSegment_Key{Key: key}})
	}
	return m
}

// StringValue matches a value that is a matching string.
func StringValue(m *matcherv3.StringMatcher) *matcherv3.ValueMatcher {
	return &matcherv3.ValueMatcher{MatchPattern: &matcherv3.ValueMatcher_StringMatch{StringMatch: m}}
}

// Claim matches a request whose verified token has a claim that is a matching string, or a list with one.
func Claim(path []string, m *matcherv3.StringMatcher) *matcherv3.MetadataMatcher {
	inList := &matcherv3.ValueMatcher{MatchPattern: &matcherv3.ValueMatcher_ListMatch{
		ListMatch: &matcherv3.ListMatcher{MatchPattern: &matcherv3.ListMatcher_OneOf{OneOf: StringValue(m)}},
	}}
	either := &matcherv3.OrMatcher{ValueMatchers: []*matcherv3.ValueMatcher{StringValue(m), inList}}
	return Metadata(JWTFilter, append([]string{JWTPayload}, path...), &matcherv3.ValueMatcher{MatchPattern: &matcherv3.ValueMatcher_OrMatch{OrMatch: either}})
}

// NotEmpty matches any string but the empty one, line breaks or not.
func NotEmpty() *matcherv3.StringMatcher { return Regex("(?s).+") }
