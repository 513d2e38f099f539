package gatewayrules

import (
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
)

// TLS compiles the rules of a TLSRoute. unreadable lists the fields that were lost in decoding it.
func TLS(rules []gatewayv1.TLSRouteRule, unreadable []registry.Problem) *Rules {
	return compile(tlsRoute, orOne(rules), unreadable, func(c compiler, f validate.Field, written gatewayv1.TLSRouteRule) {
		c.connections(f, written.BackendRefs)
	})
}

// TCP compiles the rules of a TCPRoute. unreadable lists the fields that were lost in decoding it.
func TCP(rules []gatewayv1.TCPRouteRule, unreadable []registry.Problem) *Rules {
	return compile(tcpRoute, orOne(rules), unreadable, func(c compiler, f validate.Field, written gatewayv1.TCPRouteRule) {
		c.connections(f, written.BackendRefs)
	})
}

func (c compiler) connections(f validate.Field, backends []gatewayv1.BackendRef) {
	if c.rule != &c.all.rules[0] {
		f.Invalid("", "has no effect: the first rule takes every connection", "keep one rule")
	}
	if len(backends) == 0 {
		f.At("backendRefs").Missing("name a backend")
	}
	f.At("backendRefs").AtMost(len(backends), maxItems, "backends")
	for i, b := range backends {
		c.addBackend(f.At("backendRefs").Item(i), b, routemodel.Edits{})
	}
}
