package served

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
)

var redirectStatuses = map[routev3.RedirectAction_RedirectResponseCode]int{
	routev3.RedirectAction_MOVED_PERMANENTLY:  http.StatusMovedPermanently,
	routev3.RedirectAction_FOUND:              http.StatusFound,
	routev3.RedirectAction_SEE_OTHER:          http.StatusSeeOther,
	routev3.RedirectAction_TEMPORARY_REDIRECT: http.StatusTemporaryRedirect,
	routev3.RedirectAction_PERMANENT_REDIRECT: http.StatusPermanentRedirect,
}

// route does what the chosen route says.
func (v visit) route(c choice) {
	r := c.route
	switch status := int(r.GetDirectResponse().GetStatus()); {
	case v.Tunnel != nil && (status != 0 || c.end != nil && c.end.Verdict == Fails):
		v.end(v.Closed(Fails, "the proxy takes no tunnel to that address and port"))
	case c.end != nil:
		v.end(c.end)
	case r.GetName() == "block_all" && status == http.StatusBadGateway:
		v.end(&End{Denied, status, registryOnly})
	case status == http.StatusNotFound:
		v.end(&End{Fails, status, "no route forwards it"})
	case status >= http.StatusInternalServerError:
		v.end(&End{Fails, status, "the route forwards it to no backend"})
	case r.GetName() == "misdirected" && status == http.StatusMisdirectedRequest:
		v.end(&End{Fails, status, "the host belongs to another listener"})
	case status != 0:
		v.end(&End{Answered, status, "the route has a direct response"})
	case r.GetRedirect() != nil:
		v.end(&End{Answered, redirectStatuses[r.GetRedirect().GetResponseCode()], r.Answer()})
	case len(r.Shares()) == 0:
		v.giveUp("the route's action is not evaluated")
	default:
		for i, share := range r.Shares() {
			fork := v
			fork.percent *= share.Percent / 100
			if share.Percent > 0 {
				fork.forward(r, i, share.Cluster)
			}
		}
	}
}

const registryOnly = "the mesh does not know the destination, and allows only those it knows (REGISTRY_ONLY)"

// forward sends the request to the cluster of one of a route's shares.
func (v visit) forward(r Route, position int, cluster string) {
	action := r.GetRoute()
	if v.Tunnel != nil {
		for _, upgrade := range action.GetUpgradeConfigs() {
			if upgrade.GetConnectConfig() != nil {
				v.Stream = v.outOfTunnel()
			}
		}
		v.connect(cluster, 0)
		return
	}
	v.Request, v.Proxied = v.Request.clone(), true
	for _, mirror := range action.GetRequestMirrorPolicies() {
		if percentOf(mirror.GetRuntimeFraction().GetDefaultValue()) > 0 {
			v.bypass = "the route mirrors the request, and that copy is not followed"
		}
	}
	var share *routev3.WeightedCluster_ClusterWeight
	if split := action.GetWeightedClusters().GetClusters(); len(split) > 0 {
		share = split[position]
	}
	v.editHeaders(share.GetRequestHeadersToAdd(), share.GetRequestHeadersToRemove())
	v.editHeaders(r.GetRequestHeadersToAdd(), r.GetRequestHeadersToRemove())
	if host := cmp.Or(action.GetHostRewriteLiteral(), share.GetHostRewriteLiteral()); host != "" {
		v.Request.Headers[AuthorityHeader] = host
		v.addEffect("rewrites the host to " + host)
	}
	if path := rewrite(r, v.Request); path != v.Request.Headers[PathHeader] {
		v.Request.Headers[PathHeader] = path
		v.addEffect("rewrites the path to " + v.Request.path())
	}
	v.connect(cluster, r.MissingClusterStatus())
}

func (v *visit) editHeaders(add []*corev3.HeaderValueOption, remove []string) {
	headers := v.Request.Headers
	for _, name := range remove {
		delete(headers, strings.ToLower(name))
	}
	for _, option := range add {
		name, value := strings.ToLower(option.GetHeader().GetKey()), v.format(option.GetHeader().GetValue())
		if old, present := headers[name]; present && option.GetAppendAction() == corev3.HeaderValueOption_APPEND_IF_EXISTS_OR_ADD {
			value = old + "," + value
		}
		headers[name] = value
	}
}

var backreference = regexp.MustCompile(`\\.|\$`)

// rewrite returns the path, with its query, that a route sends on.
func rewrite(r Route, request *Request) string {
	whole, path := request.Headers[PathHeader], request.path()
	if prefix := r.GetRoute().GetPrefixRewrite(); prefix != "" {
		matched := len(path)
		if m := r.GetMatch(); m.GetSafeRegex() == nil {
			matched = len(m.GetPrefix() + m.GetPath() + m.GetPathSeparatedPrefix())
		}
		return prefix + whole[matched:]
	}
	rule := r.GetRoute().GetRegexRewrite()
	pattern, err := regexp.Compile(rule.GetPattern().GetRegex())
	if rule == nil || err != nil {
		return whole
	}
	template := backreference.ReplaceAllStringFunc(rule.GetSubstitution(), func(written string) string {
		switch written {
		case "$":
			return "$$"
		case `\\`:
			return `\`
		}
		return "${" + written[1:] + "}"
	})
	return pattern.ReplaceAllString(path, template) + whole[len(path):]
}
