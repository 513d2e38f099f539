package authz

import (
	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// ofToken matches a claim, or the request principal "issuer/subject". Envoy has those two apart, and
// either may have slashes, so each slash of the pattern is tried as the one between them.
func ofToken(c authzpolicy.Condition, p pattern) *rbacv3.Principal {
	if c.Attribute == authzpolicy.Claim {
		return claim(c.Claim, p)
	}
	var ways []*rbacv3.Principal
	add := func(issuer, subject pattern) {
		ways = append(ways, allPrincipals([]*rbacv3.Principal{claim([]string{"iss"}, issuer), claim([]string{"sub"}, subject)}))
	}
	switch anything := (pattern{form: present}); p.form {
	case prefix, present:
		add(p, anything)
	case suffix:
		add(anything, p)
	}
	for i, r := range p.text {
		if r != '/' {
			continue
		}
		issuer, subject := pattern{exact, p.text[:i]}, pattern{exact, p.text[i+1:]}
		switch p.form {
		case prefix:
			subject.form = prefix
		case suffix:
			issuer.form = suffix
		}
		add(issuer, subject)
	}
	switch len(ways) {
	case 0:
		return &rbacv3.Principal{Identifier: &rbacv3.Principal_NotId{NotId: &rbacv3.Principal{Identifier: &rbacv3.Principal_Any{Any: true}}}}
	case 1:
		return ways[0]
	}
	return anyPrincipal(ways)
}

func claim(path []string, p pattern) *rbacv3.Principal {
	var value *matcherv3.StringMatcher
	if p.form != exact && p.text == "" {
		value = typed.NotEmpty()
	} else {
		value = p.matcher()
	}
	return &rbacv3.Principal{Identifier: &rbacv3.Principal_SourcedMetadata{SourcedMetadata: &rbacv3.SourcedMetadata{MetadataMatcher: typed.Claim(path, value)}}}
}
