package authz

import (
	"regexp"
	"strings"

	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

const spiffeScheme = "spiffe://"

var principals = logic[*rbacv3.Principal]{
	always: &rbacv3.Principal{Identifier: &rbacv3.Principal_Any{Any: true}},
	and:    allPrincipals,
	or:     anyPrincipal,
	not: func(id *rbacv3.Principal) *rbacv3.Principal {
		return &rbacv3.Principal{Identifier: &rbacv3.Principal_NotId{NotId: id}}
	},
	test: principal,
}

func principal(c authzpolicy.Condition, value string) *rbacv3.Principal {
	subnet, _ := validate.ParseRange(value)
	switch c.Attribute {
	case authzpolicy.SourceIP:
		return &rbacv3.Principal{Identifier: &rbacv3.Principal_DirectRemoteIp{DirectRemoteIp: typed.CIDR(subnet)}}
	case authzpolicy.RemoteIP:
		return &rbacv3.Principal{Identifier: &rbacv3.Principal_RemoteIp{RemoteIp: typed.CIDR(subnet)}}
	case authzpolicy.RequestPrincipal, authzpolicy.Claim:
		return ofToken(c, parsePattern(value))
	default:
		return &rbacv3.Principal{Identifier: &rbacv3.Principal_Authenticated_{
			Authenticated: &rbacv3.Principal_Authenticated{PrincipalName: identity(c.Attribute, value)},
		}}
	}
}

// identity matches one part of "spiffe://<trust domain>/ns/<namespace>/sa/<account>".
func identity(part authzpolicy.Attribute, value string) *matcherv3.StringMatcher {
	p := parsePattern(value)
	switch {
	case p.form == present:
		return typed.Prefix(spiffeScheme)
	case part == authzpolicy.ServiceAccount:
		namespace, name, _ := strings.Cut(value, "/")
		return typed.Suffix("/ns/" + namespace + "/sa/" + name)
	case part == authzpolicy.Namespace && p.form == exact:
		return typed.Contains("/ns/" + value + "/sa/")
	case part == authzpolicy.Namespace:
		return typed.Regex(spiffeScheme + segment + "/ns/" + segmentRegex(p) + "/.*")
	case part == authzpolicy.TrustDomain && p.form == exact:
		return typed.Prefix(spiffeScheme + value + "/")
	case part == authzpolicy.TrustDomain && p.form == suffix:
		return typed.Regex(spiffeScheme + segmentRegex(p) + "/.*")
	case p.form != suffix:
		p.text = spiffeScheme + p.text
	}
	return p.matcher()
}

// segment is any run of the characters that one part of a SPIFFE ID may have. Being ASCII, it
// compiles to a far smaller program than [^/]* does.
const segment = "[!-.0-~]*"

func segmentRegex(p pattern) string {
	if p.form == prefix {
		return regexp.QuoteMeta(p.text) + segment
	}
	return segment + regexp.QuoteMeta(p.text)
}

func allPrincipals(ids []*rbacv3.Principal) *rbacv3.Principal {
	return &rbacv3.Principal{Identifier: &rbacv3.Principal_AndIds{AndIds: &rbacv3.Principal_Set{Ids: ids}}}
}

func anyPrincipal(ids []*rbacv3.Principal) *rbacv3.Principal {
	return &rbacv3.Principal{Identifier: &rbacv3.Principal_OrIds{OrIds: &rbacv3.Principal_Set{Ids: ids}}}
}
