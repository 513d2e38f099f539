package virtualservice

import (
	"maps"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

// checkClaimName returns a claim's name in the form with brackets. Unlike a header's, it keeps its case.
func checkClaimName(f validate.Field, written string) string {
	rest := written[len(routemodel.ClaimPrefix):]
	path := validate.ClaimPath(rest)
	if dotted, found := strings.CutPrefix(rest, "."); found {
		path = strings.Split(dotted, ".")
	}
	f.Claim(written, path, routemodel.ClaimPrefix+".realm.role or "+routemodel.ClaimPrefix+"[realm][role]")
	return routemodel.ClaimPrefix + "[" + strings.Join(path, "][") + "]"
}

// checkClaimsAtGateways warns of claims in the routes of sidecars, which verify no token of a request that they send.
func checkClaimsAtGateways(f validate.Field, spec Spec) {
	if !boundTo(spec, Mesh) {
		return
	}
	for i, route := range spec.Http {
		for j, m := range route.Match {
			if len(m.Gateways) > 0 && !slices.Contains(m.Gateways, Mesh) {
				continue
			}
			for _, name := range slices.Concat(slices.Sorted(maps.Keys(m.Headers)), slices.Sorted(maps.Keys(m.WithoutHeaders))) {
				if strings.HasPrefix(name, routemodel.ClaimPrefix) {
					f.At("http").Item(i).At("match").Item(j).Warn(name, "only a gateway routes by claims, so to a sidecar no request has this one",
						"list only gateways, in spec.gateways or in the match")
				}
			}
		}
	}
}
