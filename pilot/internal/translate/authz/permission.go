package authz

import (
	"strconv"

	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

var permissions = logic[*rbacv3.Permission]{
	always: &rbacv3.Permission{Rule: &rbacv3.Permission_Any{Any: true}},
	and: func(all []*rbacv3.Permission) *rbacv3.Permission {
		return &rbacv3.Permission{Rule: &rbacv3.Permission_AndRules{AndRules: &rbacv3.Permission_Set{Rules: all}}}
	},
	or: func(all []*rbacv3.Permission) *rbacv3.Permission {
		return &rbacv3.Permission{Rule: &rbacv3.Permission_OrRules{OrRules: &rbacv3.Permission_Set{Rules: all}}}
	},
	not: func(p *rbacv3.Permission) *rbacv3.Permission {
		return &rbacv3.Permission{Rule: &rbacv3.Permission_NotRule{NotRule: p}}
	},
	test: permission,
}

func permission(c authzpolicy.Condition, value string) *rbacv3.Permission {
	switch c.Attribute {
	case authzpolicy.DestinationIP:
		subnet, _ := validate.ParseRange(value)
		return &rbacv3.Permission{Rule: &rbacv3.Permission_DestinationIp{DestinationIp: typed.CIDR(subnet)}}
	case authzpolicy.Port:
		return &rbacv3.Permission{Rule: &rbacv3.Permission_DestinationPort{DestinationPort: port(value)}}
	case authzpolicy.SNI:
		return &rbacv3.Permission{Rule: &rbacv3.Permission_RequestedServerName{RequestedServerName: parsePattern(value).matcher()}}
	case authzpolicy.Path:
		return &rbacv3.Permission{Rule: &rbacv3.Permission_UrlPath{
			UrlPath: &matcherv3.PathMatcher{Rule: &matcherv3.PathMatcher_Path{Path: path(value)}},
		}}
	default:
		return &rbacv3.Permission{Rule: &rbacv3.Permission_Header{Header: header(c, value)}}
	}
}

func port(value string) uint32 {
	number, _ := strconv.ParseUint(value, 10, 16)
	return uint32(number)
}

func path(value string) *matcherv3.StringMatcher {
	if expr, isTemplate := authzpolicy.PathTemplate(value); isTemplate {
		return typed.Regex(expr)
	}
	return parsePattern(value).matcher()
}

func header(c authzpolicy.Condition, value string) *routev3.HeaderMatcher {
	name := c.Header
	switch {
	case c.Attribute == authzpolicy.Method:
		name = ":method"
	case c.Attribute == authzpolicy.Host || validate.IsAuthority(name):
		name = ":authority"
	}
	p := parsePattern(value)
	if p.form == present {
		// A regular expression would miss a value that is not UTF-8.
		notEmpty := typed.Header(name, typed.Exact(""))
		notEmpty.InvertMatch = true
		return notEmpty
	}
	matcher := p.matcher()
	matcher.IgnoreCase = c.Attribute == authzpolicy.Host
	return typed.Header(name, matcher)
}
