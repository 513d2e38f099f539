package authz

import (
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/internal/ambientapi/securitypb"
	"github.com/fairway-mesh/fairway/pilot/internal/rules"
)

// Ztunnel returns the resource that enforces a policy on ztunnel, which sees only connections.
// One with the scope WORKLOAD_SELECTOR applies to the workloads that list its "namespace/name".
func Ztunnel(policy *rules.AuthorizationPolicy, rootNamespace string, trust Trust) *securitypb.Authorization {
	out := &securitypb.Authorization{Name: policy.Name, Namespace: policy.Namespace, DryRun: policy.DryRun}
	switch {
	case rules.Selective(policy):
		out.Scope = securitypb.Scope_WORKLOAD_SELECTOR
	case policy.Namespace != rootNamespace:
		out.Scope = securitypb.Scope_NAMESPACE
	}
	if policy.Spec.GetAction() == security.AuthorizationPolicy_DENY {
		out.Action = securitypb.Action_DENY
	}
	for _, rule := range policy.Spec.GetRules() {
		clauses, ok := testable(testableByZtunnel).clauses(rule, policy.Spec.GetAction())
		if !ok {
			continue
		}
		group := new(securitypb.Group)
		for _, clause := range clauses {
			alternatives := new(securitypb.Rules)
			for _, conditions := range clause {
				alternatives.Matches = append(alternatives.Matches, ztunnelMatch(conditions, trust))
			}
			group.Rules = append(group.Rules, alternatives)
		}
		out.Groups = append(out.Groups, group)
	}
	return out
}

func testableByZtunnel(c rules.Condition) bool {
	switch c.Attribute {
	case rules.Principal, rules.Namespace, rules.ServiceAccount, rules.SourceIP, rules.DestinationIP, rules.Port:
		return true
	}
	return false
}

func ztunnelMatch(conditions []rules.Condition, trust Trust) *securitypb.Match {
	m := new(securitypb.Match)
	for _, c := range conditions {
		c.Values, c.NotValues = trust.expand(c.Attribute, c.Values), trust.expand(c.Attribute, c.NotValues)
		switch c.Attribute {
		case rules.Principal:
			m.Principals, m.NotPrincipals = convertBoth(c, ztunnelString)
		case rules.Namespace:
			m.Namespaces, m.NotNamespaces = convertBoth(c, ztunnelString)
		case rules.ServiceAccount:
			m.ServiceAccounts, m.NotServiceAccounts = convertBoth(c, ztunnelAccount)
		case rules.SourceIP:
			m.SourceIps, m.NotSourceIps = convertBoth(c, ztunnelRange)
		case rules.DestinationIP:
			m.DestinationIps, m.NotDestinationIps = convertBoth(c, ztunnelRange)
		case rules.Port:
			m.DestinationPorts, m.NotDestinationPorts = convertBoth(c, port)
		}
	}
	return m
}

func convertBoth[T any](c rules.Condition, convert func(string) T) (values, notValues []T) {
	for _, value := range c.Values {
		values = append(values, convert(value))
	}
	for _, value := range c.NotValues {
		notValues = append(notValues, convert(value))
	}
	return values, notValues
}

func ztunnelString(value string) *securitypb.StringMatch {
	switch p := parsePattern(value); p.form {
	case prefix:
		return &securitypb.StringMatch{MatchType: &securitypb.StringMatch_Prefix{Prefix: p.text}}
	case suffix:
		return &securitypb.StringMatch{MatchType: &securitypb.StringMatch_Suffix{Suffix: p.text}}
	case present:
		return &securitypb.StringMatch{MatchType: &securitypb.StringMatch_Presence{Presence: new(emptypb.Empty)}}
	default:
		return &securitypb.StringMatch{MatchType: &securitypb.StringMatch_Exact{Exact: p.text}}
	}
}

func ztunnelAccount(value string) *securitypb.ServiceAccountMatch {
	namespace, name, _ := strings.Cut(value, "/")
	return &securitypb.ServiceAccountMatch{Namespace: namespace, ServiceAccount: name}
}

func ztunnelRange(value string) *securitypb.Address {
	subnet, _ := rules.ParseRange(value)
	return &securitypb.Address{Address: subnet.Addr().AsSlice(), Length: uint32(subnet.Bits())}
}
