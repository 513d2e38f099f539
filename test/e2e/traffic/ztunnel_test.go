package traffic

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"

	"github.com/fairway-mesh/fairway/internal/ambientapi/securitypb"
	"github.com/fairway-mesh/fairway/internal/ambientapi/workloadpb"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
)

const (
	addressType       = "type.googleapis.com/istio.workload.Address"
	authorizationType = "type.googleapis.com/istio.security.Authorization"
)

// guardedByZtunnel stands in for ztunnel: it gets ztunnel's resources, and reads them as their
// .proto file says.
func guardedByZtunnel(t *testing.T, m *mesh, ip netip.Addr) enforcer {
	t.Helper()
	stream := xdstest.Connect(t, xdstest.Options{
		Address:   m.xds,
		Node:      &corev3.Node{Id: "ztunnel~192.0.2.1~ztunnel." + rootNamespace + "~" + rootNamespace + ".svc.cluster.local"},
		Subscribe: map[string][]string{addressType: nil, authorizationType: nil},
	})
	admits := func(_ context.Context, from caller, port int, _ echo.Request) (bool, error) {
		held := stream.Held()
		for _, name := range held.Names(addressType) {
			var address workloadpb.Address
			held.Decode(t, name, &address)
			if w := address.GetWorkload(); len(w.GetAddresses()) > 0 && bytes.Equal(w.GetAddresses()[0], ip.AsSlice()) {
				return connection{from, netip.AddrPortFrom(ip, uint16(port))}.admittedBy(policiesOf(t, held, w)), nil
			}
		}
		return false, fmt.Errorf("no workload has the address %s", ip)
	}
	return enforcer{name: "ztunnel's resources", port: tcpPort, admits: admits}
}

func policiesOf(t *testing.T, held xdstest.Config, w *workloadpb.Workload) (policies []*securitypb.Authorization) {
	for _, name := range held.Names(authorizationType) {
		p := new(securitypb.Authorization)
		held.Decode(t, name, p)
		applies := map[securitypb.Scope]bool{
			securitypb.Scope_GLOBAL:            true,
			securitypb.Scope_NAMESPACE:         p.GetNamespace() == w.GetNamespace(),
			securitypb.Scope_WORKLOAD_SELECTOR: slices.Contains(w.GetAuthorizationPolicies(), name),
		}
		if applies[p.GetScope()] && !p.GetDryRun() {
			policies = append(policies, p)
		}
	}
	return policies
}

type connection struct {
	from caller
	to   netip.AddrPort
}

func (c connection) admittedBy(policies []*securitypb.Authorization) bool {
	var needsAllow, allowed bool
	for _, p := range policies {
		matched := slices.ContainsFunc(p.GetGroups(), func(g *securitypb.Group) bool {
			return !slices.ContainsFunc(g.GetRules(), func(r *securitypb.Rules) bool { return !slices.ContainsFunc(r.GetMatches(), c.meets) })
		})
		if p.GetAction() == securitypb.Action_ALLOW {
			needsAllow, allowed = true, allowed || matched
		} else if matched {
			return false
		}
	}
	return allowed || !needsAllow
}

func (c connection) meets(m *securitypb.Match) bool {
	var principal string
	if c.from.certificate != nil {
		principal = strings.TrimPrefix(c.from.certificate.Leaf.URIs[0].String(), "spiffe://")
	}
	isAccount := func(a *securitypb.ServiceAccountMatch) bool {
		return a.GetNamespace() == c.from.namespace && a.GetServiceAccount() == c.from.name
	}
	return listed(m.GetPrincipals(), m.GetNotPrincipals(), matchesText(principal)) &&
		listed(m.GetNamespaces(), m.GetNotNamespaces(), matchesText(c.from.namespace)) &&
		listed(m.GetServiceAccounts(), m.GetNotServiceAccounts(), isAccount) &&
		listed(m.GetSourceIps(), m.GetNotSourceIps(), holdsIP(c.from.ip)) &&
		listed(m.GetDestinationIps(), m.GetNotDestinationIps(), holdsIP(c.to.Addr())) &&
		listed(m.GetDestinationPorts(), m.GetNotDestinationPorts(), func(port uint32) bool { return port == uint32(c.to.Port()) })
}

func listed[T any](in, notIn []T, hit func(T) bool) bool {
	return (len(in) == 0 || slices.ContainsFunc(in, hit)) && !slices.ContainsFunc(notIn, hit)
}

func matchesText(text string) func(*securitypb.StringMatch) bool {
	return func(m *securitypb.StringMatch) bool {
		return text != "" && (m.GetExact() == "" || m.GetExact() == text) && strings.HasPrefix(text, m.GetPrefix()) && strings.HasSuffix(text, m.GetSuffix())
	}
}

func holdsIP(ip netip.Addr) func(*securitypb.Address) bool {
	return func(a *securitypb.Address) bool {
		base, _ := netip.AddrFromSlice(a.GetAddress())
		return netip.PrefixFrom(base, int(a.GetLength())).Contains(ip)
	}
}
