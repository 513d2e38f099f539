package gatewayrules

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

func (c compiler) redirect(f validate.Field, written *gatewayv1.HTTPRequestRedirectFilter) *routemodel.Redirect {
	redirect := &routemodel.Redirect{
		Status: ptr.Deref(written.StatusCode, http.StatusFound), Host: hostname(f.At("hostname"), written.Hostname),
		Path: c.pathRewrite(f.At("path"), written.Path), DerivedPort: routemodel.ListenerPort,
	}
	validate.OneOf(f.At("statusCode"), strconv.Itoa(redirect.Status), "301", "302", "303", "307", "308")
	if written.Scheme != nil {
		validate.OneOf(f.At("scheme"), *written.Scheme, "http", "https")
		redirect.Scheme, redirect.DerivedPort = *written.Scheme, routemodel.SchemePort
	}
	if written.Port != nil {
		validate.Within(f.At("port"), *written.Port, 1, 65535)
		redirect.Port, redirect.DerivedPort = uint16(*written.Port), ""
	}
	return redirect
}

func hostname(f validate.Field, written *gatewayv1.PreciseHostname) string {
	if written == nil {
		return ""
	}
	if len(validation.IsDNS1123Subdomain(string(*written))) > 0 {
		f.Invalid(string(*written), "not a host name", "write one such as www.example.com, in lower case and without a port")
	}
	return string(*written)
}

func (c compiler) pathRewrite(f validate.Field, written *gatewayv1.HTTPPathModifier) routemodel.PathRewrite {
	if written == nil {
		return routemodel.PathRewrite{}
	}
	switch full, prefix := written.ReplaceFullPath, written.ReplacePrefixMatch; {
	case written.Type == gatewayv1.FullPathHTTPPathModifier && full != nil && prefix == nil:
		checkReplacement(f.At("replaceFullPath"), *full)
		return routemodel.PathRewrite{Kind: routemodel.ReplacePath, Value: "/" + strings.TrimPrefix(*full, "/")}
	case written.Type == gatewayv1.PrefixMatchHTTPPathModifier && prefix != nil && full == nil:
		return c.prefixRewrite(f.At("replacePrefixMatch"), *prefix)
	}
	f.Invalid(string(written.Type), "does not have just the setting of its type",
		"write type ReplaceFullPath with replaceFullPath, or ReplacePrefixMatch with replacePrefixMatch")
	return routemodel.PathRewrite{}
}

// checkReplacement is looser than the check of a match, as the CRD is: a redirect's path may bring a query.
func checkReplacement(f validate.Field, path string) {
	if f.AtMost(len(path), maxPathBytes, "bytes") {
		f.URLPart(path)
	}
	if path != "" && !strings.HasPrefix(path, "/") {
		f.Invalid(path, "not an absolute path", "begin it with a slash")
	}
}

// prefixRewrite replaces whole segments, and leaves exactly one slash where the parts meet.
func (c compiler) prefixRewrite(f validate.Field, replacement string) routemodel.PathRewrite {
	checkReplacement(f, replacement)
	if len(c.matches) == 0 {
		return routemodel.PathRewrite{} // they are faulty, and reported
	}
	matched := c.matches[0].Path
	if len(c.matches) > 1 || matched.Kind != routemodel.Segments && matched.Kind != routemodel.Any {
		f.Invalid(replacement, "needs a rule with exactly one match, of type PathPrefix", "give each prefix a rule of its own")
	}
	switch replacement = strings.TrimSuffix(replacement, "/"); {
	case matched.Kind == routemodel.Any:
		return routemodel.PathRewrite{Kind: routemodel.ReplaceMatched, Value: replacement + "/"}
	case replacement == "":
		return routemodel.PathRewrite{Kind: routemodel.ReplaceRegex, Pattern: "^" + regexp.QuoteMeta(matched.Value) + "/*", Value: "/"}
	}
	return routemodel.PathRewrite{Kind: routemodel.ReplaceMatched, Value: replacement}
}
