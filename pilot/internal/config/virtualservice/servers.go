package virtualservice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/config/istiogateway"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// checkServers reports the Gateways that do not serve a VirtualService, and the connections that an older one takes.
func checkServers(check *configstore.Checker, rule *Object) {
	for i, name := range rule.Spec.GetGateways() {
		if name == Mesh {
			continue
		}
		field := fmt.Sprintf("spec.gateways[%d]", i)
		namespace, short, _ := strings.Cut(name, "/")
		found := istiogateway.Named(check.Ctx, check.Store, namespace, short)
		if found == nil {
			check.Warn(field, name, "has no effect: there is no valid Gateway of networking.istio.io by that name", `correct the name, as "namespace/name"`)
			continue
		}
		checkLimit(check, rule, name)
		checkResolvable(check, rule, name)
		served := false
		for _, server := range admittingServers(check, found, rule) {
			binding := serverBinding{check, name, server}
			served = served || server.Protocol.IsHTTP() && len(rule.Spec.GetHttp()) > 0
			for _, l4 := range binding.connectionRules(rule) {
				served = true
				binding.checkRivals(rule, l4)
			}
		}
		if !served {
			check.Warn(field, name, "has no effect: no server of that Gateway admits this namespace's hosts, with a protocol and port that a rule is for",
				"add the host to a server; HTTP and HTTPS take http rules, PASSTHROUGH takes tls rules, and the others tcp rules")
		}
	}
}

// checkResolvable reports the destinations that only a sidecar can reach, by the address that its application dialled.
func checkResolvable(check *configstore.Checker, rule *Object, gateway string) {
	for to := range Routes(check.Ctx, check.Store, rule, gateway).Destinations() {
		service := check.Registry.ResolveTarget(check.Ctx, to.Host, aggregate.Client{Namespace: rule.Namespace})
		if service != nil && service.Owner.Resolution == registry.ResolveNone && !service.Owner.Kubernetes() {
			check.Warn("spec", to.Host, "has the resolution NONE, so gateway "+gateway+" has no address to send its traffic to", "give the ServiceEntry the resolution DNS or STATIC")
		}
	}
}

// A serverBinding is one server of a Gateway that VirtualServices are bound to.
type serverBinding struct {
	*configstore.Checker
	gateway string
	server  gateway.Server
}

func (b serverBinding) admits(rule *Object) bool {
	return len(gateway.Admitted(b.server.Scopes, rule.Namespace, rule.Spec.GetHosts())) > 0
}

// connectionRules returns the TLS or TCP rules that may apply on the server, if it admits their hosts.
func (b serverBinding) connectionRules(rule *Object) []routemodel.L4Rule {
	if b.server.Protocol.IsHTTP() {
		return nil
	}
	routes := Routes(b.Ctx, b.Store, rule, b.gateway)
	rules := routes.TCP
	if b.server.Protocol == gateway.TLSPassthrough {
		rules = routes.TLS
	}
	return slices.DeleteFunc(slices.Clone(rules), func(r routemodel.L4Rule) bool { return r.Client.Port != 0 && r.Client.Port != b.server.Port })
}

func (b serverBinding) checkRivals(rule *Object, own routemodel.L4Rule) {
	if len(own.Subnets) > 0 {
		b.Warn(own.Origin.Field, "", "its destinationSubnets have no effect on gateway "+b.gateway, "remove them, or match by port")
	}
	names := own.SNI
	if len(names) == 0 {
		names = []string{""}
	}
	for _, sni := range names {
		takes := func(r routemodel.L4Rule) bool { return sni == "" || slices.Contains(r.SNI, sni) }
		for _, rival := range b.rivals(sni) {
			if rival == rule {
				break
			}
			if b.admits(rival) && slices.ContainsFunc(b.connectionRules(rival), takes) {
				b.Warn(own.Origin.Field, sni, fmt.Sprintf("has no effect on port %d of gateway %s: the older %s takes those connections", b.server.Port, b.gateway, rival.Ref),
					"give each its own port or server name")
				break
			}
		}
	}
}
