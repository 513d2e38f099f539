package served

import (
	"net/netip"
	"regexp"
	"strings"

	xdscorev3 "github.com/cncf/xds/go/xds/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// A truth is the result of a test whose input may not be known.
type truth uint8

const (
	no truth = iota
	maybe
	yes
)

func is(b bool) truth {
	if b {
		return yes
	}
	return no
}

func (t truth) invertedIf(invert bool) truth {
	if invert {
		return yes - t
	}
	return t
}

func anyOf[T any](items []T, test func(T) truth) truth {
	result := no
	for _, item := range items {
		if result = max(result, test(item)); result == yes {
			break
		}
	}
	return result
}

func allOf[T any](items []T, test func(T) truth) truth {
	return yes - anyOf(items, func(item T) truth { return yes - test(item) })
}

// opaque is within a text that is not known, such as a request's id.
const opaque = "\x00"

func matchString(m *matcherv3.StringMatcher, text string) truth {
	if strings.Contains(text, opaque) || strings.Contains(text, TokenMark) {
		if _, isExact := m.GetMatchPattern().(*matcherv3.StringMatcher_Exact); isExact && m.GetExact() == "" {
			return no
		}
		return maybe
	}
	fold := func(s string) string {
		if m.GetIgnoreCase() {
			return lower(s)
		}
		return s
	}
	switch pattern := m.GetMatchPattern().(type) {
	case *matcherv3.StringMatcher_Exact:
		return is(fold(text) == fold(pattern.Exact))
	case *matcherv3.StringMatcher_Prefix:
		return is(strings.HasPrefix(fold(text), fold(pattern.Prefix)))
	case *matcherv3.StringMatcher_Suffix:
		return is(strings.HasSuffix(fold(text), fold(pattern.Suffix)))
	case *matcherv3.StringMatcher_Contains:
		return is(strings.Contains(fold(text), fold(pattern.Contains)))
	case *matcherv3.StringMatcher_SafeRegex:
		return matchRegex(pattern.SafeRegex, text)
	}
	return maybe
}

// lower changes only the letters of ASCII, as Envoy does.
func lower(text string) string {
	folded := []byte(text)
	for i, b := range folded {
		if 'A' <= b && b <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

func matchRegex(m *matcherv3.RegexMatcher, text string) truth {
	whole, err := regexp.Compile(`\A(?:` + m.GetRegex() + `)\z`)
	if err != nil {
		return maybe
	}
	return is(whole.MatchString(text))
}

// open notes what a result of maybe depends on.
func (v *visit) open(t truth, dependsOn string) truth {
	if t == maybe {
		v.dependsOn = dependsOn
	}
	return t
}

// addedByEnvoy matches the headers that an earlier proxy may have added: its own, and those of tracing.
var addedByEnvoy = regexp.MustCompile(`^(x-envoy-.*|x-b3-.*|b3|traceparent|tracestate|baggage)$`)

func (v *visit) matchHeader(m *routev3.HeaderMatcher) truth {
	if v.Request == nil {
		return no
	}
	name := strings.ToLower(m.GetName())
	if v.Request.mayHaveEdited(name) {
		return v.open(maybe, "header "+name+byProvider)
	}
	value, present := v.Request.Headers[name]
	result := maybe
	switch _, byPresence := m.GetHeaderMatchSpecifier().(*routev3.HeaderMatcher_PresentMatch); {
	case !present && v.Proxied && addedByEnvoy.MatchString(name) && name != clientAddress: // only a gateway sets that
	case byPresence:
		result = is((present || m.GetTreatMissingHeaderAsEmpty()) == m.GetPresentMatch())
	case !present && !m.GetTreatMissingHeaderAsEmpty():
		return no // even if it is inverted
	case m.GetStringMatch() != nil:
		result = matchString(m.GetStringMatch(), value)
	}
	return v.open(result.invertedIf(m.GetInvertMatch()), "the value of header "+name)
}

func (r *Request) path() string {
	path, _, _ := strings.Cut(r.Headers[PathHeader], "?")
	return path
}

// parameter returns the first value of one in the query, as it is written there.
func (r *Request) parameter(name string) (value string, present bool) {
	_, query, _ := strings.Cut(r.Headers[PathHeader], "?")
	for pair := range strings.SplitSeq(query, "&") {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value, true
		}
	}
	return "", false
}

func (v *visit) matchParameter(m *routev3.QueryParameterMatcher) truth {
	if v.Request.mayHaveEdited(PathHeader) {
		return v.open(maybe, "the query"+byProvider)
	}
	value, present := v.Request.parameter(m.GetName())
	if !present || m.GetStringMatch() == nil {
		return is(present)
	}
	return v.open(matchString(m.GetStringMatch(), value), "the value of parameter "+m.GetName())
}

func (v *visit) matchPath(m *routev3.RouteMatch) truth {
	whole, path := v.Request.Headers[PathHeader], v.Request.path()
	fold := func(s string) string {
		if sensitive := m.GetCaseSensitive(); sensitive != nil && !sensitive.GetValue() {
			return lower(s)
		}
		return s
	}
	if m.GetConnectMatcher() != nil || v.Tunnel != nil {
		return is(m.GetConnectMatcher() != nil && v.Tunnel != nil)
	}
	if v.Request.mayHaveEdited(PathHeader) {
		return v.open(maybe, "the path"+byProvider)
	}
	switch specifier := m.GetPathSpecifier().(type) {
	case *routev3.RouteMatch_Prefix:
		return is(strings.HasPrefix(fold(whole), fold(specifier.Prefix)))
	case *routev3.RouteMatch_Path:
		return is(fold(path) == fold(specifier.Path))
	case *routev3.RouteMatch_PathSeparatedPrefix:
		return is(strings.HasPrefix(fold(path)+"/", fold(specifier.PathSeparatedPrefix)+"/"))
	case *routev3.RouteMatch_SafeRegex:
		return v.open(matchRegex(specifier.SafeRegex, path), "a regular expression")
	}
	return v.open(maybe, "a kind of path match that is not evaluated")
}

// matchRoute also returns the first of the route's conditions that the request fails.
func (v *visit) matchRoute(m *routev3.RouteMatch) (result truth, unmet string) {
	result = yes
	test := func(t truth, condition func() string) {
		if t == no && result != no {
			unmet = condition()
		}
		result = min(result, t)
	}
	test(v.matchPath(m), func() string { return pathCondition(m) })
	for _, header := range m.GetHeaders() {
		test(v.matchHeader(header), func() string { return headerCondition(header) })
	}
	for _, parameter := range m.GetQueryParameters() {
		test(v.matchParameter(parameter), func() string { return parameterCondition(parameter) })
	}
	for _, state := range m.GetFilterState() {
		test(v.matchState(state), func() string { return stateCondition(state) })
	}
	for _, metadata := range m.GetDynamicMetadata() {
		test(v.matchMetadata(metadata), func() string { return metadataCondition(metadata) })
	}
	if m.GetRuntimeFraction() != nil || m.GetGrpc() != nil || m.GetTlsContext() != nil {
		result = min(result, v.open(maybe, "a kind of route match that is not evaluated"))
	}
	return result, unmet
}

func (v *visit) matchMetadata(m *matcherv3.MetadataMatcher) truth {
	if v.anyClaims && m.GetFilter() == typed.JWTFilter {
		return v.open(maybe, "the claims of a token that is not known")
	}
	value := structpb.NewStructValue(v.metadata[m.GetFilter()])
	for _, segment := range m.GetPath() {
		value = value.GetStructValue().GetFields()[segment.GetKey()]
	}
	return v.open(matchValue(m.GetValue(), value).invertedIf(m.GetInvert()), "the metadata of "+m.GetFilter())
}

func matchValue(m *matcherv3.ValueMatcher, value *structpb.Value) truth {
	switch pattern := m.GetMatchPattern().(type) {
	case *matcherv3.ValueMatcher_StringMatch:
		if _, isString := value.GetKind().(*structpb.Value_StringValue); !isString {
			return no
		}
		return matchString(pattern.StringMatch, value.GetStringValue())
	case *matcherv3.ValueMatcher_ListMatch:
		return anyOf(value.GetListValue().GetValues(), func(item *structpb.Value) truth { return matchValue(pattern.ListMatch.GetOneOf(), item) })
	case *matcherv3.ValueMatcher_OrMatch:
		return anyOf(pattern.OrMatch.GetValueMatchers(), func(one *matcherv3.ValueMatcher) truth { return matchValue(one, value) })
	}
	return maybe
}

func (v *visit) matchState(m *matcherv3.FilterStateMatcher) truth {
	value, present := v.state[m.GetKey()]
	switch {
	case !present:
		return no
	case m.GetStringMatch() != nil:
		return v.open(matchString(m.GetStringMatch(), value), "the filter state "+m.GetKey())
	}
	address, _ := parseAddress(value)
	return anyOf(m.GetAddressMatch().GetRanges(), func(subnet *xdscorev3.CidrRange) truth {
		if m.GetKey() == remoteState {
			return v.matchAddress(prefixOf(subnet), address, callersAddress)
		}
		return is(prefixOf(subnet).Contains(address)) // a name that the mesh does not know is taken to be outside its ranges
	})
}

const callersAddress, serversAddress = "the caller's IP address", "the server's IP address"

func (v *visit) matchAddress(subnet netip.Prefix, address netip.Addr, what string) truth {
	if !IsKnown(address) && (subnet.Bits() > 0 || subnet.Addr().Is6()) {
		return v.open(maybe, what)
	}
	return is(subnet.Bits() == 0 && !address.IsValid() || subnet.Contains(address))
}

// parseAddress reads an IP address, which may have a port.
func parseAddress(text string) (netip.Addr, uint16) {
	if both, err := netip.ParseAddrPort(text); err == nil {
		return both.Addr(), both.Port()
	}
	address, _ := netip.ParseAddr(text)
	return address, 0
}
