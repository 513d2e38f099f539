// Package jwtauthn translates RequestAuthentications for Envoy. Its functions are pure.
//
// A listener only names the filter, whose config is a resource of its own. Envoy replaces that in
// place, so neither a key's rotation nor a new issuer changes a listener or closes a connection.
package jwtauthn

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	mutationv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/mutation_rules/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	jwtv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	earlyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/http/early_header_mutation/header_mutation/v3"
	"google.golang.org/protobuf/proto"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/jwks"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// ExtensionType is the type URL of the resource that [Config] returns.
const ExtensionType = "type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig"

var filter = &hcmv3.HttpFilter{Name: typed.JWTFilter, ConfigType: &hcmv3.HttpFilter_ConfigDiscovery{ConfigDiscovery: &corev3.ExtensionConfigSource{
	ConfigSource: typed.ADS(), TypeUrls: []string{"type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication"},
}}}

// Filters returns the filter that verifies tokens, if a policy has any rule.
func Filters(policies []*requestauthn.Object) []*hcmv3.HttpFilter {
	if !slices.ContainsFunc(policies, func(policy *requestauthn.Object) bool { return len(policy.Spec.GetJwtRules()) > 0 }) {
		return nil
	}
	return []*hcmv3.HttpFilter{filter}
}

// Renamed returns the result of [Filters] for a proxy that has several configs, each under its own name.
func Renamed(filters []*hcmv3.HttpFilter, name string) []*hcmv3.HttpFilter {
	if len(filters) == 0 {
		return nil
	}
	return []*hcmv3.HttpFilter{{Name: name, ConfigType: filter.GetConfigType()}}
}

// To many application servers, x_user is the same header as x-user.
var eitherSeparator = strings.NewReplacer("-", "[-_]", "_", "[-_]")

// StripOutputs removes the headers that the policies fill from what the caller sent. The filter would
// do so too late: after a route has been chosen by them, and a provider has been shown them.
func StripOutputs(policies []*requestauthn.Object) []*corev3.TypedExtensionConfig {
	config := new(earlyv3.HeaderMutation)
	for _, name := range requestauthn.OutputHeaders(policies...) {
		spellings := &mutationv3.HeaderMutation_RemoveOnMatch{KeyMatcher: typed.Regex(eitherSeparator.Replace(regexp.QuoteMeta(name)))}
		config.Mutations = append(config.Mutations, &mutationv3.HeaderMutation{Action: &mutationv3.HeaderMutation_RemoveOnMatch_{RemoveOnMatch: spellings}})
	}
	if len(config.Mutations) == 0 {
		return nil
	}
	return []*corev3.TypedExtensionConfig{{Name: "envoy.http.early_header_mutation.header_mutation", TypedConfig: typed.Any(config)}}
}

// A Rule is one of a policy's, with its keys.
type Rule struct {
	*security.JWTRule
	Keys jwks.Set
}

// Config returns the filter's. With reroute, as on a gateway, the route is chosen again once the claims are known.
func Config(rules []Rule, reroute bool) *corev3.TypedExtensionConfig {
	config := &jwtv3.JwtAuthentication{Providers: map[string]*jwtv3.JwtProvider{}, BypassCorsPreflight: true}
	var all []*jwtv3.JwtRequirement
	for _, g := range groupsOf(distinct(rules)) {
		var providers []*jwtv3.JwtRequirement
		for _, v := range g {
			name := "origins-" + strconv.Itoa(len(config.Providers))
			config.Providers[name], providers = v.provider(reroute), append(providers, named(name))
		}
		if requestauthn.IsRequired(g[0].JWTRule) {
			all = append(all, providers...)
		} else {
			all = append(all, anyOrNoToken(providers))
		}
	}
	if len(all) > 0 {
		config.Rules = []*jwtv3.RequirementRule{{
			// The empty prefix also takes a path without a slash, such as "*".
			Match:           &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{}},
			RequirementType: &jwtv3.RequirementRule_Requires{Requires: allOf(all)},
		}}
	}
	return &corev3.TypedExtensionConfig{Name: typed.JWTFilter, TypedConfig: typed.Any(config)}
}

// distinct leaves out repeats, which would fill their output headers twice.
func distinct(rules []Rule) (kept []Rule) {
	for _, rule := range rules {
		if !slices.ContainsFunc(kept, func(k Rule) bool { return k.Issuer == rule.Issuer && proto.Equal(k.JWTRule, rule.JWTRule) }) {
			kept = append(kept, rule)
		}
	}
	return kept
}

func (v verifier) provider(reroute bool) *jwtv3.JwtProvider {
	rule := *v.Rule
	if rule.Keys == "" {
		rule.Keys = jwks.Unverifiable()
	}
	lists := append([]string{"permission", "scope"}, rule.SpaceDelimitedClaims...)
	slices.Sort(lists)
	p := &jwtv3.JwtProvider{
		Issuer: rule.Issuer, Audiences: rule.Audiences,
		JwksSourceSpecifier: &jwtv3.JwtProvider_LocalJwks{
			LocalJwks: &corev3.DataSource{Specifier: &corev3.DataSource_InlineString{InlineString: string(rule.Keys)}},
		},
		Forward: rule.ForwardOriginalToken || v.keeps, ForwardPayloadHeader: rule.OutputPayloadToHeader,
		PayloadInMetadata: typed.JWTPayload, NormalizePayloadInMetadata: &jwtv3.JwtProvider_NormalizePayload{SpaceDelimitedClaims: slices.Compact(lists)},
		ClearRouteCache: reroute,
	}
	for _, from := range v.locations {
		switch from.In {
		case requestauthn.InHeader:
			p.FromHeaders = append(p.FromHeaders, &jwtv3.JwtHeader{Name: from.Name, ValuePrefix: from.Prefix})
		case requestauthn.InQuery:
			p.FromParams = append(p.FromParams, from.Name)
		case requestauthn.InCookie:
			p.FromCookies = append(p.FromCookies, from.Name)
		}
	}
	for _, to := range rule.OutputClaimToHeaders {
		output := &jwtv3.JwtClaimToHeader{HeaderName: to.Header, ClaimName: to.Claim}
		if strings.Contains(to.Claim, "://") { // the dots of a URL do not nest
			output.ClaimName, output.ClaimPath = "", []*jwtv3.JwtClaimToHeader_PathSegment{{Key: to.Claim}}
		}
		p.ClaimToHeaders = append(p.ClaimToHeaders, output)
	}
	return p
}
