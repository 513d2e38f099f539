package listener

import (
	"slices"

	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/filters"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
)

// Guards are the policies that say whose requests a server or a gateway admits.
type Guards struct {
	Policies []*authzpolicy.Object
	Tokens   []*requestauthn.Object
}

// at returns the policies of an enforcer, with those by which it refuses what it cannot verify.
func (g Guards) at(enforcer requestauthn.Enforcer) []*authzpolicy.Object {
	return slices.Concat(g.Policies, requestauthn.Refusals(g.Tokens, enforcer))
}

// needHTTP reports whether a connection can be refused merely for not being taken as HTTP.
func (g Guards) needHTTP() bool {
	return authz.NeedHTTP(g.Policies) || len(requestauthn.Refusals(g.Tokens, requestauthn.EnvoyTCP)) > 0
}

// guardHTTP returns the filters for the requests to a port, or with zero to any.
func (g Guards) guardHTTP(mesh *meshconfig.Config, port uint16, trust authz.Trust) filters.HTTP {
	delegated, rest := authz.Delegate(mesh, g.at(requestauthn.EnvoyHTTP))
	return filters.HTTP{
		ExternalAuthorization: authz.ExternalFiltersOn(port, delegated, trust),
		Authentication:        jwtauthn.Filters(g.Tokens),
		Authorization:         authz.HTTPFiltersOn(port, rest, trust),
	}
}

// completeGuards gives a manager that has those filters what else they need.
func (g Guards) completeGuards(m *hcmv3.HttpConnectionManager, port uint16, trust authz.Trust) {
	m.EarlyHeaderMutationExtensions = slices.Concat(m.EarlyHeaderMutationExtensions, jwtauthn.StripOutputs(g.Tokens))
	m.AccessLog = slices.Concat(m.AccessLog, authz.AuditLog(port, g.Policies, trust))
}

// guardTCP puts a forwarding behind the policies for the connections to a port, or with zero to any.
func (g Guards) guardTCP(f Forwarding, port uint16, trust authz.Trust) Forwarding {
	f.Before.Authorization, f.auditLog = authz.NetworkFiltersOn(port, g.at(requestauthn.EnvoyTCP), trust), authz.AuditLog(port, g.Policies, trust)
	return f
}
