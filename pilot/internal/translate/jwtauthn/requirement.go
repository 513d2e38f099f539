package jwtauthn

import (
	"slices"
	"strconv"

	jwtv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
)

// A verifier is a rule at some of its locations. Each becomes one of Envoy's providers.
type verifier struct {
	*Rule
	locations []requestauthn.Location
	keeps     bool // it leaves the token for a later rule that requires it too
}

// A group is the verifiers that look in the same places. The tokens there must be good by one of them.
type group []verifier

// groupsOf gives each place to one group, so that a good token in one place does not excuse a bad one
// in another. A required rule has its locations to itself, for it refuses any token there but its own.
func groupsOf(rules []Rule) (groups []group) {
	required, readers := map[requestauthn.Location]bool{}, map[requestauthn.Place]string{}
	for i, rule := range rules {
		for _, location := range requestauthn.LocationsOf(rule.JWTRule) {
			required[location] = required[location] || requestauthn.IsRequired(rule.JWTRule)
			readers[location.Place] += " " + strconv.Itoa(i)
		}
	}
	positions := map[string]int{} // of the groups, by their readers
	for i := range rules {
		rule, locations := &rules[i], requestauthn.LocationsOf(rules[i].JWTRule)
		if requestauthn.IsRequired(rule.JWTRule) {
			keeps := slices.ContainsFunc(rules[i+1:], func(later Rule) bool { return later.requiresAnyOf(locations) })
			groups = append(groups, group{{rule, locations, keeps}})
			continue
		}
		for _, location := range slices.DeleteFunc(locations, func(l requestauthn.Location) bool { return required[l] }) {
			at, found := positions[readers[location.Place]]
			if !found {
				at, groups = len(groups), append(groups, nil)
				positions[readers[location.Place]] = at
			}
			groups[at] = groups[at].with(rule, location)
		}
	}
	return groups
}

func (r Rule) requiresAnyOf(locations []requestauthn.Location) bool {
	return requestauthn.IsRequired(r.JWTRule) &&
		slices.ContainsFunc(requestauthn.LocationsOf(r.JWTRule), func(l requestauthn.Location) bool { return slices.Contains(locations, l) })
}

func (g group) with(rule *Rule, location requestauthn.Location) group {
	if len(g) == 0 || g[len(g)-1].Rule != rule {
		g = append(g, verifier{Rule: rule})
	}
	last := &g[len(g)-1]
	last.locations = append(last.locations, location)
	return g
}

func named(provider string) *jwtv3.JwtRequirement {
	return &jwtv3.JwtRequirement{RequiresType: &jwtv3.JwtRequirement_ProviderName{ProviderName: provider}}
}

func anyOrNoToken(requirements []*jwtv3.JwtRequirement) *jwtv3.JwtRequirement {
	missing := &jwtv3.JwtRequirement{RequiresType: &jwtv3.JwtRequirement_AllowMissing{AllowMissing: new(emptypb.Empty)}}
	either := &jwtv3.JwtRequirementOrList{Requirements: append(requirements, missing)}
	return &jwtv3.JwtRequirement{RequiresType: &jwtv3.JwtRequirement_RequiresAny{RequiresAny: either}}
}

func allOf(requirements []*jwtv3.JwtRequirement) *jwtv3.JwtRequirement {
	if len(requirements) == 1 {
		return requirements[0]
	}
	return &jwtv3.JwtRequirement{RequiresType: &jwtv3.JwtRequirement_RequiresAll{RequiresAll: &jwtv3.JwtRequirementAndList{Requirements: requirements}}}
}
