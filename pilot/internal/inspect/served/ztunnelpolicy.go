package served

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/ambientapi/securitypb"
	"github.com/fairway-mesh/fairway/internal/ambientapi/workloadpb"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/ambient"
)

// admit evaluates ztunnel's policies for a workload, and returns the end of a stream that they refuse, or nil.
func (v *visit) admit(config Config, w *workloadpb.Workload) *End {
	var unmet []PolicyRule
	var allowing Step
	allowed := no
	for _, key := range config.Names(ambientapi.AuthorizationType) {
		policy := decode[securitypb.Authorization](config, ambientapi.AuthorizationType, key)
		applies := policy.GetScope() == securitypb.Scope_GLOBAL || slices.Contains(w.GetAuthorizationPolicies(), key) ||
			policy.GetScope() == securitypb.Scope_NAMESPACE && policy.GetNamespace() == w.GetNamespace()
		if !applies || policy.GetDryRun() {
			continue
		}
		name, _, _ := strings.Cut(policy.GetName(), "@")
		step := Step{Stage: StagePolicy, Policy: PolicyRule{policy.GetNamespace(), name, -1}, Port: v.Port}
		switch result := anyOf(policy.GetGroups(), v.meetsGroup); {
		case policy.GetAction() == securitypb.Action_ALLOW:
			unmet = append(unmet, step.Policy)
			if result > allowed {
				allowed, allowing = result, step
			}
		case result == maybe:
			v.suspect(step)
		case result == yes && ambient.IsPeerPolicy(policy):
			v.add(Step{Stage: StageTLS, Text: "the caller sends plaintext", Port: v.Port})
			return v.Closed(Denied, demandsMTLS)
		case result == yes:
			step.Text = "a DENY rule matches"
			v.add(step)
			return v.Closed(Denied, step.Text)
		}
	}
	switch {
	case allowed == yes:
		allowing.Text = "an ALLOW rule matches"
		v.add(allowing)
	case allowed == maybe:
		v.suspect(allowing)
	case len(unmet) > 0:
		v.add(Step{Stage: StagePolicy, Text: noAllowRule, Unmet: unmet})
		return v.Closed(Denied, noAllowRule)
	}
	return nil
}

func (v *visit) meetsGroup(group *securitypb.Group) truth {
	return allOf(group.GetRules(), func(rules *securitypb.Rules) truth {
		return max(is(len(rules.GetMatches()) == 0), anyOf(rules.GetMatches(), v.meets))
	})
}

func (v *visit) meets(m *securitypb.Match) truth {
	principal, identified := strings.CutPrefix(v.peer, "spiffe://")
	_, account, _ := strings.Cut(principal, "/ns/")
	namespace, account, _ := strings.Cut(account, "/sa/")
	in := func(address netip.Addr, what string) func(*securitypb.Address) truth {
		return func(subnet *securitypb.Address) truth {
			base, _ := netip.AddrFromSlice(subnet.GetAddress())
			return v.matchAddress(netip.PrefixFrom(base, int(subnet.GetLength())), address, what)
		}
	}
	return min(
		among(m.GetPrincipals(), m.GetNotPrincipals(), func(p *securitypb.StringMatch) truth { return is(identified && meetsString(p, principal)) }),
		among(m.GetNamespaces(), m.GetNotNamespaces(), func(p *securitypb.StringMatch) truth { return is(meetsString(p, namespace)) }),
		among(m.GetServiceAccounts(), m.GetNotServiceAccounts(), func(p *securitypb.ServiceAccountMatch) truth {
			return is(p.GetNamespace() == namespace && p.GetServiceAccount() == account)
		}),
		among(m.GetSourceIps(), m.GetNotSourceIps(), in(v.Source, callersAddress)),
		among(m.GetDestinationIps(), m.GetNotDestinationIps(), in(v.Address, serversAddress)),
		among(m.GetDestinationPorts(), m.GetNotDestinationPorts(), func(port uint32) truth { return is(port == uint32(v.Port)) }),
	)
}

// among holds if one of the values does, or there are none, and if none of the exceptions does.
func among[T any](values, exceptions []T, test func(T) truth) truth {
	return min(max(is(len(values) == 0), anyOf(values, test)), yes-anyOf(exceptions, test))
}

func meetsString(m *securitypb.StringMatch, text string) bool {
	switch pattern := m.GetMatchType().(type) {
	case *securitypb.StringMatch_Exact:
		return text == pattern.Exact
	case *securitypb.StringMatch_Prefix:
		return strings.HasPrefix(text, pattern.Prefix)
	case *securitypb.StringMatch_Suffix:
		return strings.HasSuffix(text, pattern.Suffix)
	}
	return text != ""
}
