package authz

import (
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/internal/ambientapi/securitypb"
	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

// Ztunnel returns the resource that enforces a policy on ztunnel, which sees only connections.
// One with the scope WORKLOAD_SELECTOR applies to the workloads that list its "namespace/name".
// It does not take an AUDIT policy.
func Ztunnel(policy *authzpolicy.Object, rootNamespace string, trust Trust) *securitypb.Authorization {
	out := &securitypb.Authorization{Name: policy.Name, Namespace: policy.Namespace, DryRun: policy.Spec.DryRun}
	switch {
	case policy.Attachment().Selective():
		out.Scope = securitypb.Scope_WORKLOAD_SELECTOR
	case policy.Namespace != rootNamespace:
		out.Scope = securitypb.Scope_NAMESPACE
	}
	if actionOf(policy) != security.AuthorizationPolicy_ALLOW {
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

func testableByZtunnel(c authzpolicy.Condition) bool {
	switch c.Attribute {
	case authzpolicy.Principal, authzpolicy.Namespace, authzpolicy.ServiceAccount, authzpolicy.SourceIP, authzpolicy.DestinationIP, authzpolicy.Port:
		return true
	}
	return false
}

func ztunnelMatch(conditions []authzpolicy.Condition, trust Trust) *securitypb.Match {
	m := new(securitypb.Match)
	for _, c := range conditions {
		c.Values, c.NotValues = trust.expand(c.Attribute, c.Values), trust.expand(c.Attribute, c.NotValues)
		switch c.Attribute {
		case authzpolicy.Principal:
			m.Principals, m.NotPrincipals = convertBoth(c, ztunnelString)
		case authzpolicy.Namespace:
			m.Namespaces, m.NotNamespaces = convertBoth(c, ztunnelString)
		case authzpolicy.ServiceAccount:
			m.ServiceAccounts, m.NotServiceAccounts = convertBoth(c, ztunnelAccount)
		case authzpolicy.SourceIP:
			m.SourceIps, m.NotSourceIps = convertBoth(c, ztunnelRange)
		case authzpolicy.DestinationIP:
			m.DestinationIps, m.NotDestinationIps = convertBoth(c, ztunnelRange)
		case authzpolicy.Port:
			m.DestinationPorts, m.NotDestinationPorts = convertBoth(c, port)
		}
	}
	return m
}

func convertBoth[T any](c authzpolicy.Condition, convert func(string) T) (values, notValues []T) {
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
	subnet, _ := validate.ParseRange(value)
	return &securitypb.Address{Address: subnet.Addr().AsSlice(), Length: uint32(subnet.Bits())}
}
