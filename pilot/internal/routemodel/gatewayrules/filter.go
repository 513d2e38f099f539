package gatewayrules

import (
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

// filterFields names the field that holds the settings of each type of filter.
var filterFields = map[string]string{
	"RequestHeaderModifier": "requestHeaderModifier", "ResponseHeaderModifier": "responseHeaderModifier", "RequestMirror": "requestMirror",
	"RequestRedirect": "requestRedirect", "URLRewrite": "urlRewrite", "CORS": "cors", "ExternalAuth": "externalAuth", "ExtensionRef": "extensionRef",
}

// settingsOf returns the types of filter whose settings are there.
func settingsOf(f gatewayv1.HTTPRouteFilter) []string {
	set := map[string]bool{
		"RequestHeaderModifier": f.RequestHeaderModifier != nil, "ResponseHeaderModifier": f.ResponseHeaderModifier != nil,
		"RequestMirror": f.RequestMirror != nil, "RequestRedirect": f.RequestRedirect != nil, "URLRewrite": f.URLRewrite != nil,
		"CORS": f.CORS != nil, "ExternalAuth": f.ExternalAuth != nil, "ExtensionRef": f.ExtensionRef != nil,
	}
	maps.DeleteFunc(set, func(_ string, there bool) bool { return !there })
	return slices.Collect(maps.Keys(set))
}

// wellFormed yields the filters that have just the settings of their type, with the place of those.
func (c compiler) wellFormed(f validate.Field, filters []gatewayv1.HTTPRouteFilter) iter.Seq2[validate.Field, gatewayv1.HTTPRouteFilter] {
	return func(yield func(validate.Field, gatewayv1.HTTPRouteFilter) bool) {
		f.AtMost(len(filters), maxItems, "filters")
		seen := map[string]bool{}
		for i, filter := range filters {
			at, kind := f.Item(i), string(filter.Type)
			switch field := filterFields[kind]; {
			case field == "":
				validate.OneOf(at.At("type"), kind, slices.Sorted(maps.Keys(filterFields))...)
			case !slices.Equal(settingsOf(filter), []string{kind}):
				at.Invalid(kind, "does not have just the settings of its type", "set "+field+", and no other")
			case filter.ExtensionRef != nil:
				at.At(field).Unsupported(string(filter.ExtensionRef.Kind), "the rule is not served", "remove the filter")
			case filter.ExternalAuth != nil:
				at.At(field).Unsupported("", "the rule is not served", "remove the filter, and authorize in the backend or with an AuthorizationPolicy")
			case seen[kind] && filter.RequestMirror == nil:
				c.incompatible = true
				at.At("type").Repeats(kind)
			case !yield(at.At(field), filter):
				return
			}
			seen[kind] = true
		}
		if seen["RequestRedirect"] && seen["URLRewrite"] {
			c.incompatible = true
			f.Invalid("", "has both a RequestRedirect and a URLRewrite", "keep one of the two")
		}
	}
}

func (c compiler) filters(f validate.Field, filters []gatewayv1.HTTPRouteFilter) {
	for at, filter := range c.wellFormed(f, filters) {
		editHeaders(at, filter, &c.action.Edits)
		switch {
		case filter.RequestMirror != nil:
			c.addMirror(at, filter.RequestMirror)
		case filter.RequestRedirect != nil:
			c.action.Redirect = c.redirect(at, filter.RequestRedirect)
		case filter.URLRewrite != nil:
			c.action.Forward.Path = c.pathRewrite(at.At("path"), filter.URLRewrite.Path)
		case filter.CORS != nil:
			c.action.CORS = cors(at, filter.CORS)
		}
	}
	if c.action.Redirect != nil && len(c.mirrors) > 0 {
		f.Warn("", "requests that are redirected are not mirrored", "remove the RequestMirror filter")
	}
}

// backendFilters compiles those of one backend, where Envoy can only change headers.
func (c compiler) backendFilters(f validate.Field, filters []gatewayv1.HTTPRouteFilter) (edits routemodel.Edits) {
	for at, filter := range c.wellFormed(f, filters) {
		editHeaders(at, filter, &edits)
		if filter.RequestMirror != nil || filter.RequestRedirect != nil || filter.CORS != nil || filter.URLRewrite != nil && filter.URLRewrite.Path != nil {
			at.Unsupported("", "the rule is not served", "move the filter from the backend to the rule")
		}
	}
	return edits
}

// editHeaders adds what a filter does to headers, if anything.
func editHeaders(f validate.Field, filter gatewayv1.HTTPRouteFilter, edits *routemodel.Edits) {
	switch {
	case filter.RequestHeaderModifier != nil:
		edits.Request = headerEdits(f, filter.RequestHeaderModifier, &edits.Host)
	case filter.ResponseHeaderModifier != nil:
		edits.Response = headerEdits(f, filter.ResponseHeaderModifier, nil)
	case filter.URLRewrite != nil && filter.URLRewrite.Hostname != nil:
		edits.Host = hostname(f.At("hostname"), filter.URLRewrite.Hostname)
	}
}

// headerEdits puts a Host that is set into host, which is nil for a response.
func headerEdits(f validate.Field, written *gatewayv1.HTTPHeaderFilter, host *string) routemodel.HeaderEdits {
	editable := func(at validate.Field, name string) {
		if validate.IsAuthority(name) {
			at.Invalid(name, "this header cannot be changed here", "use a URLRewrite filter to change a request's host")
		} else {
			checkHeaderName(at, name)
		}
	}
	writes := func(list validate.Field, headers []gatewayv1.HTTPHeader, host *string) (kept []routemodel.Header) {
		list.AtMost(len(headers), maxItems, "headers")
		for i, h := range headers {
			at, name := list.Item(i), string(h.Name)
			switch {
			case host != nil && validate.IsAuthority(name):
				at.At("value").URLPart(h.Value)
				*host = h.Value
			case slices.ContainsFunc(kept, func(k routemodel.Header) bool { return strings.EqualFold(k.Name, name) }):
				at.At("name").Warn(name, "has no effect: only the first entry of a name counts", "join the values with a comma")
			default:
				editable(at.At("name"), name)
				at.At("value").HeaderText(h.Value)
				kept = append(kept, routemodel.Header{Name: name, Value: h.Value})
			}
		}
		return kept
	}
	f.At("remove").AtMost(len(written.Remove), maxItems, "headers")
	for i, name := range written.Remove {
		editable(f.At("remove").Item(i), name)
	}
	return routemodel.HeaderEdits{Remove: written.Remove, Set: writes(f.At("set"), written.Set, host), Add: writes(f.At("add"), written.Add, nil)}
}

func (c compiler) addMirror(f validate.Field, written *gatewayv1.HTTPRequestMirrorFilter) {
	const whole = 100
	ref, percent := c.refer(f.At("backendRef"), written.BackendRef), float64(ptr.Deref(written.Percent, whole))
	f.At("percent").Percent(percent)
	if fraction := written.Fraction; fraction != nil {
		if written.Percent != nil {
			f.At("fraction").ClashesWith("percent")
		}
		denominator := ptr.Deref(fraction.Denominator, whole)
		validate.Within(f.At("fraction.denominator"), denominator, 1, math.MaxInt32)
		validate.Within(f.At("fraction.numerator"), fraction.Numerator, 0, max(denominator, 1))
		percent = whole * float64(fraction.Numerator) / float64(max(denominator, 1))
	}
	if percent > 0 {
		c.mirrors = append(c.mirrors, mirror{ref, percent})
	}
}
