package requestauthn

import (
	"cmp"
	"slices"
	"time"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/jwks"
)

const defaultTimeout = 5 * time.Second

// originOf returns where the keys of a rule without inline ones are fetched from.
func originOf(policy *Object, rule *security.JWTRule) jwks.Origin {
	return jwks.Origin{Namespace: policy.Namespace, URL: cmp.Or(rule.GetJwksUri(), rule.GetIssuer()), Discover: rule.GetJwksUri() == ""}
}

// maxKeyBytes bounds the keys that a proxy is sent for one policy, since a short rule can name a large set.
const maxKeyBytes = 4 << 20

// KeysOf returns those of each of a policy's rules, which are empty for as long as none have been fetched.
// Only the first rules, of which there are fitting, are within the limit. The others get no keys.
func KeysOf(c *incr.Ctx, s *configstore.Store, policy *Object) (keys []jwks.Set, fitting int) {
	keys = make([]jwks.Set, len(policy.Spec.GetJwtRules()))
	size := 0
	for i, rule := range policy.Spec.GetJwtRules() {
		set := jwks.Set(rule.GetJwks())
		if set == "" {
			set = jwks.ResultOf(c, s, originOf(policy, rule)).Keys
		}
		size += len(set) * len(LocationsOf(rule)) // Envoy may need a copy for each
		if size > maxKeyBytes {
			return keys, i
		}
		keys[i] = set
	}
	return keys, len(keys)
}

// Demand returns the key sets that are to be fetched for the mesh's policies.
func Demand(c *incr.Ctx, s *configstore.Store) jwks.Demand { return demand.Get(c, s, struct{}{}) }

type demandSpec = incr.FoldSpec[struct{}, *Object, []jwks.Request, jwks.Demand]

var demand = configstore.NewFold(func(s *configstore.Store) demandSpec {
	return demandSpec{
		Items: func(c *incr.Ctx, _ struct{}) []pmap.Map[*Object] {
			return []pmap.Map[*Object]{configstore.All[Spec](c, s)}
		},
		Map: func(c *incr.Ctx, _ struct{}, _ string, policy *Object) (requests []jwks.Request) {
			for _, rule := range policy.Spec.GetJwtRules() {
				if rule.GetJwks() == "" && s.Registry.Selected(c, policy.Ref) {
					requests = append(requests, jwks.Request{Origin: originOf(policy, rule), Timeout: cmp.Or(rule.GetTimeout().AsDuration(), defaultTimeout)})
				}
			}
			return requests
		},
		Equal: slices.Equal[[]jwks.Request], Reducer: incr.Collect[struct{}, jwks.Request],
	}
})
