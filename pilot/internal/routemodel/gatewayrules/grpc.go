package gatewayrules

import (
	"cmp"
	"regexp"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
)

// GRPC compiles the rules of a GRPCRoute. unreadable lists the fields that were lost in decoding it.
func GRPC(rules []gatewayv1.GRPCRouteRule, unreadable []registry.Problem) *Rules {
	return compile(grpcRoute, rules, unreadable, func(c compiler, f validate.Field, written gatewayv1.GRPCRouteRule) {
		f.At("matches").AtMost(len(written.Matches), maxMatches, "matches")
		for i, m := range orOne(written.Matches) {
			at := f.At("matches").Item(i)
			c.addMatch(at, func() match { return grpcMatch(at, m) })
		}
		asHTTP := gatewayv1.HTTPRouteRule{Name: written.Name, Filters: httpFilters(written.Filters), SessionPersistence: written.SessionPersistence}
		for _, b := range written.BackendRefs {
			asHTTP.BackendRefs = append(asHTTP.BackendRefs, gatewayv1.HTTPBackendRef{BackendRef: b.BackendRef, Filters: httpFilters(b.Filters)})
		}
		c.forward(f, asHTTP)
	})
}

// httpFilters returns the HTTPRoute's filters that do the same.
func httpFilters(written []gatewayv1.GRPCRouteFilter) (filters []gatewayv1.HTTPRouteFilter) {
	for _, f := range written {
		filters = append(filters, gatewayv1.HTTPRouteFilter{
			Type: gatewayv1.HTTPRouteFilterType(f.Type), RequestMirror: f.RequestMirror, ExtensionRef: f.ExtensionRef,
			RequestHeaderModifier: f.RequestHeaderModifier, ResponseHeaderModifier: f.ResponseHeaderModifier,
		})
	}
	return filters
}

func grpcMatch(f validate.Field, written gatewayv1.GRPCRouteMatch) match {
	var m match
	if method := written.Method; method != nil {
		service, name := ptr.Deref(method.Service, ""), ptr.Deref(method.Method, "")
		m.Path = methodPath(f.At("method"), ptr.Deref(method.Type, gatewayv1.GRPCMethodMatchExact), service, name)
		m.specificity = [5]int{grpcMethod, len(service), len(name)}
	}
	f.At("headers").AtMost(len(written.Headers), maxItems, "headers")
	for i, h := range written.Headers {
		m.addHeader(f.At("headers").Item(i), string(h.Name), string(ptr.Deref(h.Type, gatewayv1.GRPCHeaderMatchExact)), h.Value)
	}
	m.specificity[3] = len(m.Headers)
	return m
}

var (
	serviceName = regexp.MustCompile(`^(?i)(\.?[a-z_][a-z_0-9]*(\.[a-z_][a-z_0-9]*)*)?$`)
	methodName  = regexp.MustCompile(`^([A-Za-z_][A-Za-z_0-9]*)?$`)
)

const anyName = "[^/]+"

// methodPath returns a match of a call's path, which is "/service/method".
func methodPath(f validate.Field, kind gatewayv1.GRPCMethodMatchType, service, method string) routemodel.StringMatch {
	validate.OneOf(f.At("type"), string(kind), "Exact", "RegularExpression")
	if service+method == "" {
		f.Invalid("", "is empty", "set service, method or both")
	}
	if kind == gatewayv1.GRPCMethodMatchRegularExpression {
		var expr string
		if f.Sound(func() { expr = "/" + namePattern(f.At("service"), service) + "/" + namePattern(f.At("method"), method) }) {
			f.Regex(expr)
		}
		return routemodel.StringMatch{Kind: routemodel.Regex, Value: expr}
	}
	if f.At("service").AtMost(len(service), maxPathBytes, "bytes") && !serviceName.MatchString(service) {
		f.At("service").Invalid(service, "not the name of a gRPC service", "write one such as shop.v1.Cart")
	}
	if f.At("method").AtMost(len(method), maxPathBytes, "bytes") && !methodName.MatchString(method) {
		f.At("method").Invalid(method, "not the name of a gRPC method", "write one such as AddItem")
	}
	switch service = strings.TrimPrefix(service, "."); {
	case service == "":
		return routemodel.StringMatch{Kind: routemodel.Regex, Value: "/" + anyName + "/" + method}
	case method == "":
		return routemodel.StringMatch{Kind: routemodel.Prefix, Value: "/" + service + "/"}
	}
	return routemodel.StringMatch{Kind: routemodel.Exact, Value: "/" + service + "/" + method}
}

// namePattern returns an expression for one name as a part of one for the path, where anchors
// around the name would never match.
func namePattern(f validate.Field, expr string) string {
	expr = cmp.Or(expr, anyName)
	f.Regex(expr)
	if !strings.HasSuffix(expr, `\$`) {
		expr = strings.TrimSuffix(expr, "$")
	}
	return "(?:" + strings.TrimPrefix(expr, "^") + ")"
}
