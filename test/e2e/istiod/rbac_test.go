package istiod

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	httprbacv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	networkrbacv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/rbac/v3"
	templatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/path/match/uri_template/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
)

// The two sides write one policy as different expressions, so those are compared by what they refuse.

// A request is what a policy can test.
type request struct {
	identity string // empty in plaintext
	from     netip.Addr
	to       netip.AddrPort
	headers  map[string]string // nil unless it is HTTP
}

var httpRequests = []map[string]string{
	{":method": "GET", ":path": "/", ":authority": "cart"},
	{":method": "GET", ":path": "/items/1", ":authority": "cart:80", "user": "ann"},
	{":method": "PUT", ":path": "/items/1/parts", ":authority": "WWW.example.com", "user": "bob"},
	{":method": "GET", ":path": "/admin/site.css", ":authority": "www.example.com", "user": ""},
	{":method": "DELETE", ":path": "/admin", ":authority": "Cart", "user": "amy"},
}

// requests returns some of those that may arrive on an inbound chain.
func (key outcomeKey) requests(http bool) (all []request) {
	identities, heads := []string{""}, []map[string]string{nil}
	if key.chain.GetTransportSocket() != nil {
		identities = []string{
			"spiffe://cluster.local/ns/shop/sa/web", "spiffe://cluster.local/ns/shop/sa/db",
			"spiffe://cluster.local/ns/ops/sa/tool", "spiffe://old.example/ns/shop/sa/web",
		}
	}
	if http {
		heads = httpRequests
	}
	for _, identity := range identities {
		for _, from := range []pod{web, tool} {
			for _, headers := range heads {
				all = append(all, request{identity, netip.MustParseAddr(from.ip), key.to, headers})
			}
		}
	}
	return all
}

func policiesOf(chain *listenerv3.FilterChain, manager *hcmv3.HttpConnectionManager) (engines []*rbacv3.RBAC) {
	for _, filter := range chain.GetFilters() {
		if config := new(networkrbacv3.RBAC); filter.GetTypedConfig().UnmarshalTo(config) == nil {
			engines = append(engines, config.GetRules())
		}
	}
	for _, filter := range manager.GetHttpFilters() {
		if config := new(httprbacv3.RBAC); filter.GetTypedConfig().UnmarshalTo(config) == nil {
			engines = append(engines, config.GetRules())
		}
	}
	return engines
}

func (f facts) addRefusals(engines []*rbacv3.RBAC, requests []request) {
	for _, r := range requests {
		if slices.ContainsFunc(engines, r.refusedBy) {
			f[fmt.Sprintf("policies[%s %s %q]", r.from, r.identity, r.headers)] = "refused"
		}
	}
}

func (r request) refusedBy(engine *rbacv3.RBAC) bool {
	if engine == nil || engine.GetAction() == rbacv3.RBAC_LOG {
		return false
	}
	matched := false
	for _, policy := range engine.GetPolicies() {
		matched = matched || slices.ContainsFunc(policy.GetPrincipals(), r.comesFrom) && slices.ContainsFunc(policy.GetPermissions(), r.asksFor)
	}
	return matched == (engine.GetAction() == rbacv3.RBAC_DENY)
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func (r request) comesFrom(principal *rbacv3.Principal) bool {
	switch p := principal.GetIdentifier().(type) {
	case *rbacv3.Principal_Any:
		return true
	case *rbacv3.Principal_AndIds:
		return every(p.AndIds.GetIds(), r.comesFrom)
	case *rbacv3.Principal_OrIds:
		return slices.ContainsFunc(p.OrIds.GetIds(), r.comesFrom)
	case *rbacv3.Principal_NotId:
		return !r.comesFrom(p.NotId)
	case *rbacv3.Principal_Authenticated_:
		return r.identity != "" && textMatches(p.Authenticated.GetPrincipalName(), r.identity)
	case *rbacv3.Principal_FilterState: // where Istio's own Envoy keeps the identity
		return r.identity != "" && textMatches(p.FilterState.GetStringMatch(), r.identity)
	case *rbacv3.Principal_DirectRemoteIp:
		return prefixOf(p.DirectRemoteIp).Contains(r.from)
	case *rbacv3.Principal_RemoteIp:
		return prefixOf(p.RemoteIp).Contains(r.from)
	case *rbacv3.Principal_Header:
		return r.has(p.Header)
	}
	panic(fmt.Sprint("this test cannot evaluate the principal ", principal))
}

var templateOperators = strings.NewReplacer(`\*\*`, ".*", `\*`, "[^/]+")

func (r request) asksFor(permission *rbacv3.Permission) bool {
	switch p := permission.GetRule().(type) {
	case *rbacv3.Permission_Any:
		return true
	case *rbacv3.Permission_AndRules:
		return every(p.AndRules.GetRules(), r.asksFor)
	case *rbacv3.Permission_OrRules:
		return slices.ContainsFunc(p.OrRules.GetRules(), r.asksFor)
	case *rbacv3.Permission_NotRule:
		return !r.asksFor(p.NotRule)
	case *rbacv3.Permission_DestinationIp:
		return prefixOf(p.DestinationIp).Contains(r.to.Addr())
	case *rbacv3.Permission_DestinationPort:
		return p.DestinationPort == uint32(r.to.Port())
	case *rbacv3.Permission_Header:
		return r.has(p.Header)
	case *rbacv3.Permission_UrlPath:
		return r.headers != nil && textMatches(p.UrlPath.GetPath(), r.headers[":path"])
	case *rbacv3.Permission_UriTemplate:
		if template := new(templatev3.UriTemplateMatchConfig); p.UriTemplate.GetTypedConfig().UnmarshalTo(template) == nil {
			return wholeMatch(templateOperators.Replace(regexp.QuoteMeta(template.GetPathTemplate())), r.headers[":path"])
		}
	}
	panic(fmt.Sprint("this test cannot evaluate the permission ", permission))
}

func (r request) has(header *routev3.HeaderMatcher) bool {
	value, present := r.headers[header.GetName()]
	if header.GetStringMatch() == nil {
		return (present == header.GetPresentMatch()) != header.GetInvertMatch()
	}
	return (present || header.GetTreatMissingHeaderAsEmpty()) && textMatches(header.GetStringMatch(), value) != header.GetInvertMatch()
}

func textMatches(m *matcherv3.StringMatcher, text string) bool {
	expr := regexp.QuoteMeta(m.GetExact() + m.GetPrefix() + m.GetSuffix() + m.GetContains())
	if m.GetPrefix()+m.GetContains() != "" {
		expr += ".*"
	}
	if m.GetSuffix()+m.GetContains() != "" {
		expr = ".*" + expr
	}
	if m.GetIgnoreCase() {
		expr = "(?i)" + expr
	}
	return wholeMatch(expr+m.GetSafeRegex().GetRegex(), text)
}

func wholeMatch(expr, text string) bool {
	return regexp.MustCompile("^(?:" + expr + ")$").MatchString(text)
}
