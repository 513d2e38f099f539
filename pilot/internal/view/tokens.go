package view

import (
	"sync"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/xds"
)

// Guards returns the policies as listeners take them.
func (s Server) Guards() listener.Guards {
	return listener.Guards{Policies: s.Authorization.Slice(), Tokens: s.Tokens.Slice()}
}

type tokenKey struct {
	policies intern.List[*requestauthn.Object]
	gateway  bool
}

// TokenFilter returns the config of an Envoy's filter for tokens, with the present keys. It exists
// even without policies: the connections of a chain that has lost its last one still run the filter
// while they drain.
func (v *Views) TokenFilter(c *incr.Ctx, policies intern.List[*requestauthn.Object], gateway bool) xds.Set {
	if policies == (intern.List[*requestauthn.Object]{}) {
		return idleTokenFilter()
	}
	return v.tokenFilters.Get(c, tokenKey{policies, gateway})
}

func (v *Views) buildTokenFilter(c *incr.Ctx, key tokenKey) xds.Set {
	return encodeTokenFilter(v.TokenRules(c, key.policies), key.gateway)
}

// TokenRules returns those of some policies, with the present keys.
func (v *Views) TokenRules(c *incr.Ctx, policies intern.List[*requestauthn.Object]) (rules []jwtauthn.Rule) {
	for policy := range policies.All() {
		keys, _ := requestauthn.KeysOf(c, v.Store, policy)
		for i, rule := range policy.Spec.GetJwtRules() {
			rules = append(rules, jwtauthn.Rule{JWTRule: rule, Keys: keys[i]})
		}
	}
	return rules
}

var idleTokenFilter = sync.OnceValue(func() xds.Set { return encodeTokenFilter(nil, false) })

func encodeTokenFilter(rules []jwtauthn.Rule, gateway bool) xds.Set {
	config := jwtauthn.Config(rules, gateway)
	return xds.Set{}.With(resources.Encode(config.GetName(), config))
}
