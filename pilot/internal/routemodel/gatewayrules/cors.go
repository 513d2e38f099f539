package gatewayrules

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

const maxCORSItems = 64

// cors leaves a "*" among the methods or headers to Envoy, which then echoes what the preflight asks for.
func cors(f validate.Field, written *gatewayv1.HTTPCORSFilter) *routemodel.CORS {
	const defaultMaxAge = 5
	seconds := cmp.Or(written.MaxAge, defaultMaxAge)
	validate.Within(f.At("maxAge"), seconds, 1, math.MaxInt32)
	policy := &routemodel.CORS{
		Methods:       corsList(f.At("allowMethods"), written.AllowMethods, func(at validate.Field, name string) { validate.OneOf(at, name, methods...) }),
		Headers:       corsList(f.At("allowHeaders"), written.AllowHeaders, checkHeaderName),
		ExposeHeaders: corsList(f.At("exposeHeaders"), written.ExposeHeaders, checkHeaderName),
		MaxAge:        new(routemodel.Duration(time.Duration(seconds) * time.Second)),
	}
	f.At("allowOrigins").AtMost(len(written.AllowOrigins), maxCORSItems, "origins")
	for i, origin := range written.AllowOrigins {
		policy.Origins = append(policy.Origins, originMatch(f.At("allowOrigins").Item(i), string(origin)))
	}
	if ptr.Deref(written.AllowCredentials, false) {
		policy.Credentials = new(true)
		if slices.Contains(policy.ExposeHeaders, "*") {
			f.At("exposeHeaders").Warn("*", "is left out: it is no wildcard where credentials are allowed", "list the headers")
			policy.ExposeHeaders = slices.DeleteFunc(policy.ExposeHeaders, func(name string) bool { return name == "*" })
		}
	}
	return policy
}

func corsList[T ~string](f validate.Field, written []T, check func(validate.Field, string)) (names []string) {
	f.AtMost(len(written), maxCORSItems, "items")
	for i, name := range written {
		if name != "*" {
			check(f.Item(i), string(name))
		}
		names = append(names, string(name))
	}
	return names
}

var originText = regexp.MustCompile(`^https?://((\*\.)?([a-z0-9-]+\.)*[a-z0-9-]+|\*)(:[0-9]{1,5})?$`)

func originMatch(f validate.Field, written string) routemodel.StringMatch {
	const maxOriginBytes = 253
	origin := strings.ToLower(written)
	if origin == "*" {
		return routemodel.StringMatch{Kind: routemodel.Exact, Value: origin}
	}
	if f.AtMost(len(origin), maxOriginBytes, "bytes") && !originText.MatchString(origin) {
		f.Invalid(written, "not an origin", `write one such as https://www.example.com or https://*.example.com:8443, or "*"`)
	}
	// A browser leaves out the scheme's own port.
	if strings.HasPrefix(origin, "https:") {
		origin = strings.TrimSuffix(origin, ":443")
	} else {
		origin = strings.TrimSuffix(origin, ":80")
	}
	if before, after, wildcard := strings.Cut(origin, "*"); wildcard {
		return routemodel.StringMatch{Kind: routemodel.Regex, Value: regexp.QuoteMeta(before) + "[^:/]+" + regexp.QuoteMeta(after)}
	}
	return routemodel.StringMatch{Kind: routemodel.Exact, Value: origin}
}
