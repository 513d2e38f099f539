package gatewayrules

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

// How a path is matched, from the least specific. The API leaves the place of a regex open: as in
// Istio, it yields to every prefix but "/".
const (
	anyPath = iota
	regexPath
	prefixPath
	exactPath
	grpcMethod
)

const maxPathBytes = 1024

var methods = []string{"GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"}

func httpMatch(f validate.Field, written gatewayv1.HTTPRouteMatch) match {
	var m match
	m.Path = pathMatch(f.At("path"), ptr.Deref(written.Path, gatewayv1.HTTPPathMatch{}))
	switch m.Path.Kind {
	case routemodel.Exact:
		m.specificity = [5]int{exactPath}
	case routemodel.Segments:
		m.specificity = [5]int{prefixPath, len(m.Path.Value)}
	case routemodel.Regex:
		m.specificity = [5]int{regexPath}
	default:
		m.specificity = [5]int{anyPath}
	}
	if written.Method != nil {
		validate.OneOf(f.At("method"), string(*written.Method), methods...)
		m.Method, m.specificity[2] = routemodel.StringMatch{Kind: routemodel.Exact, Value: string(*written.Method)}, 1
	}
	f.At("headers").AtMost(len(written.Headers), maxItems, "headers")
	for i, h := range written.Headers {
		m.addHeader(f.At("headers").Item(i), string(h.Name), string(ptr.Deref(h.Type, gatewayv1.HeaderMatchExact)), h.Value)
	}
	f.At("queryParams").AtMost(len(written.QueryParams), maxItems, "parameters")
	for i, q := range written.QueryParams {
		at := f.At("queryParams").Item(i)
		at.At("name").QueryName(string(q.Name))
		m.Query = appendNamed(at, m.Query, string(q.Name), valueMatch(at, string(ptr.Deref(q.Type, gatewayv1.QueryParamMatchExact)), q.Value))
	}
	m.specificity[3], m.specificity[4] = len(m.Headers), len(m.Query)
	return m
}

var (
	pathText = regexp.MustCompile(`^/([-A-Za-z0-9/._~!$&'()*+,;=:@]|%[0-9a-fA-F]{2})*$`)
	// unnormalized finds what a path no longer has by the time that it is matched.
	unnormalized = regexp.MustCompile(`//|/\.\.?(/|$)|%2[fF]`)
)

func pathMatch(f validate.Field, written gatewayv1.HTTPPathMatch) routemodel.StringMatch {
	kind, value := ptr.Deref(written.Type, gatewayv1.PathMatchPathPrefix), ptr.Deref(written.Value, "/")
	validate.OneOf(f.At("type"), string(kind), "Exact", "PathPrefix", "RegularExpression")
	if kind == gatewayv1.PathMatchRegularExpression {
		f.At("value").Regex(value)
		return routemodel.StringMatch{Kind: routemodel.Regex, Value: value}
	}
	checkPath(f.At("value"), value)
	if unnormalized.MatchString(value) {
		f.At("value").Invalid(value, "has an empty or dot segment, or an escaped slash", "write the path in its normal form")
	}
	switch prefix := strings.TrimSuffix(value, "/"); {
	case kind == gatewayv1.PathMatchExact:
		return routemodel.StringMatch{Kind: routemodel.Exact, Value: value}
	case prefix != "":
		return routemodel.StringMatch{Kind: routemodel.Segments, Value: prefix}
	}
	return routemodel.StringMatch{}
}

func checkPath(f validate.Field, path string) {
	if f.AtMost(len(path), maxPathBytes, "bytes") && !pathText.MatchString(path) {
		f.Invalid(path, "not an absolute path", "begin it with a slash, leave out any query, and write other characters like %20")
	}
}

func (m *match) addHeader(f validate.Field, name, kind, value string) {
	checkHeaderName(f.At("name"), name)
	m.Headers = appendNamed(f, m.Headers, strings.ToLower(name), valueMatch(f, kind, value))
}

func checkHeaderName(f validate.Field, name string) {
	if strings.HasPrefix(name, ":") {
		f.Invalid(name, "not a header name", "use letters, digits and '-'")
		return
	}
	f.HeaderName(name)
}

// appendNamed keeps the first match of a name, as the API says.
func appendNamed(f validate.Field, matches []routemodel.NamedMatch, name string, value routemodel.StringMatch) []routemodel.NamedMatch {
	if slices.ContainsFunc(matches, func(m routemodel.NamedMatch) bool { return m.Name == name }) {
		f.At("name").Warn(name, "has no effect: only the first entry of a name counts", "remove it")
		return matches
	}
	return append(matches, routemodel.NamedMatch{Name: name, StringMatch: value})
}

func valueMatch(f validate.Field, kind, value string) routemodel.StringMatch {
	validate.OneOf(f.At("type"), kind, "Exact", "RegularExpression")
	if kind == "RegularExpression" {
		f.At("value").Regex(value)
		return routemodel.StringMatch{Kind: routemodel.Regex, Value: value}
	}
	if value == "" {
		f.At("value").Missing("write the value to match")
	}
	f.At("value").HeaderText(value)
	return routemodel.StringMatch{Kind: routemodel.Exact, Value: value}
}
