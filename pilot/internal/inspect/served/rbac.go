package served

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
)

// An rbacFilter is the config of Envoy's RBAC, for requests or for connections.
type rbacFilter interface {
	GetRules() *rbacv3.RBAC
	GetShadowRules() *rbacv3.RBAC
	GetShadowRulesStatPrefix() string
}

var policyKey = regexp.MustCompile(`^ns\[(.*?)\]-policy\[(.*?)\]-rule\[(\d+)\]`)

func ruleOf(key string) PolicyRule {
	parts := policyKey.FindStringSubmatch(key)
	if parts == nil {
		return PolicyRule{Name: key, Rule: -1}
	}
	position, _ := strconv.Atoi(parts[3])
	return PolicyRule{parts[1], parts[2], position}
}

// authorize returns the end of a request that the filter refuses, or nil.
func (v *visit) authorize(name string, filter rbacFilter, refused func(reason string) *End) *End {
	v.shadow(name, filter)
	rules := filter.GetRules()
	if rules == nil {
		return nil
	}
	result, rule := v.firstMatch(rules)
	switch action := rules.GetAction(); {
	case action == rbacv3.RBAC_LOG:
		if result == yes {
			v.add(Step{Stage: StagePolicy, Text: "an AUDIT rule matches, so it is logged", Policy: rule})
		}
	case result == maybe:
		v.suspect(Step{Stage: StagePolicy, Policy: rule})
	case action == rbacv3.RBAC_DENY && result == yes:
		v.add(Step{Stage: StagePolicy, Text: "a DENY rule matches", Policy: rule})
		return refused("a DENY rule matches")
	case action == rbacv3.RBAC_DENY:
		v.add(Step{Stage: StagePolicy, Text: "no DENY rule matches"})
	case result == yes:
		v.add(Step{Stage: StagePolicy, Text: "an ALLOW rule matches", Policy: rule})
	default:
		unmet := []PolicyRule{}
		for _, key := range slices.Sorted(maps.Keys(rules.GetPolicies())) {
			unmet = append(unmet, ruleOf(key))
		}
		v.add(Step{Stage: StagePolicy, Text: noAllowRule, Unmet: unmet})
		return refused(noAllowRule)
	}
	return nil
}

const noAllowRule = "no ALLOW rule matches"

// suspect goes on past a rule that may match, since a later one may refuse the request for certain.
func (v *visit) suspect(step Step) {
	v.doubt = "whether a rule of " + step.Policy.Namespace + "/" + step.Policy.Name + " matches depends on " + v.dependsOn
	step.Text = "may match: that depends on " + v.dependsOn
	v.add(step)
}

// shadow evaluates the rules that are not enforced: dry runs, and those that say whether a provider is asked.
func (v *visit) shadow(name string, filter rbacFilter) {
	rules := filter.GetShadowRules()
	if rules == nil {
		return
	}
	result, rule := v.firstMatch(rules)
	denies := result.invertedIf(rules.GetAction() == rbacv3.RBAC_ALLOW)
	v.setMetadata(name, filter.GetShadowRulesStatPrefix()+"shadow_engine_result", structpb.NewStringValue([]string{no: "allowed", maybe: opaque, yes: "denied"}[denies]))
	if filter.GetShadowRulesStatPrefix() == authz.ExternalPrefix {
		v.delegating = rule
	} else if denies == yes {
		v.add(Step{Stage: StagePolicy, Text: "a dry run would deny it", Policy: rule})
	}
}

// firstMatch returns the first rule by name that matches or, if none does, the first that may.
func (v *visit) firstMatch(rules *rbacv3.RBAC) (result truth, rule PolicyRule) {
	var dependsOn string
	for _, key := range slices.Sorted(maps.Keys(rules.GetPolicies())) {
		policy := rules.GetPolicies()[key]
		matches := min(anyOf(policy.GetPermissions(), v.permits), anyOf(policy.GetPrincipals(), v.identifies))
		if policy.GetCondition() != nil {
			matches = min(matches, v.open(maybe, "a condition in CEL"))
		}
		if matches > result {
			result, rule, dependsOn = matches, ruleOf(key), v.dependsOn
		}
	}
	v.dependsOn = dependsOn
	return result, rule
}

func (v *visit) permits(p *rbacv3.Permission) truth {
	switch rule := p.GetRule().(type) {
	case *rbacv3.Permission_Any:
		return yes
	case *rbacv3.Permission_AndRules:
		return allOf(rule.AndRules.GetRules(), v.permits)
	case *rbacv3.Permission_OrRules:
		return anyOf(rule.OrRules.GetRules(), v.permits)
	case *rbacv3.Permission_NotRule:
		return yes - v.permits(rule.NotRule)
	case *rbacv3.Permission_DestinationIp:
		return v.matchAddress(prefixOf(rule.DestinationIp), v.Address, serversAddress)
	case *rbacv3.Permission_DestinationPort:
		return is(rule.DestinationPort == uint32(v.Port))
	case *rbacv3.Permission_RequestedServerName:
		return matchString(rule.RequestedServerName, v.sni)
	case *rbacv3.Permission_Header:
		return v.matchHeader(rule.Header)
	case *rbacv3.Permission_UrlPath:
		if v.Request == nil {
			return no
		}
		if v.Request.mayHaveEdited(PathHeader) {
			return v.open(maybe, "the path"+byProvider)
		}
		return v.open(matchString(rule.UrlPath.GetPath(), v.Request.path()), "the path")
	}
	return v.open(maybe, "a kind of permission that is not evaluated")
}

func (v *visit) identifies(p *rbacv3.Principal) truth {
	switch id := p.GetIdentifier().(type) {
	case *rbacv3.Principal_Any:
		return yes
	case *rbacv3.Principal_AndIds:
		return allOf(id.AndIds.GetIds(), v.identifies)
	case *rbacv3.Principal_OrIds:
		return anyOf(id.OrIds.GetIds(), v.identifies)
	case *rbacv3.Principal_NotId:
		return yes - v.identifies(id.NotId)
	case *rbacv3.Principal_Authenticated_:
		if v.peer == "" {
			return no
		}
		return v.open(matchString(id.Authenticated.GetPrincipalName(), v.peer), "the caller's certificate")
	case *rbacv3.Principal_DirectRemoteIp:
		return v.matchAddress(prefixOf(id.DirectRemoteIp), v.Source, callersAddress)
	case *rbacv3.Principal_RemoteIp:
		return v.matchAddress(prefixOf(id.RemoteIp), v.remote, callersAddress)
	case *rbacv3.Principal_FilterState:
		return v.matchState(id.FilterState)
	case *rbacv3.Principal_SourcedMetadata:
		return v.matchMetadata(id.SourcedMetadata.GetMetadataMatcher())
	}
	return v.open(maybe, "a kind of principal that is not evaluated")
}
