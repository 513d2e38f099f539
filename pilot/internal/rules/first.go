package rules

import (
	"net/netip"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
	security "istio.io/api/security/v1beta1"
)

func (f field) host(name string) string {
	name = strings.ToLower(name)
	if name == "" {
		f.invalid("", "is required", "name a host")
	}
	if _, err := netip.ParseAddr(name); err == nil || name == "*" || strings.Contains(name, ".") {
		return strings.TrimSuffix(name, ".")
	}
	return name + "." + f.Meta.Namespace + ".svc." + f.domain
}

func destinationRule(rule *DestinationRule, f field) bool {
	rule.Spec.Host = f.at("host").host(rule.Spec.Host)
	return f.valid()
}

func virtualService(rule *VirtualService, f field) bool {
	for i, host := range rule.Spec.Hosts {
		rule.Spec.Hosts[i] = f.at("hosts").item(i).host(host)
	}
	qualify := func(d *networking.Destination) {
		if d != nil {
			d.Host = f.host(d.Host)
		}
	}
	for _, r := range rule.Spec.Http {
		for _, d := range r.Route {
			qualify(d.Destination)
		}
	}
	for _, r := range rule.Spec.Tcp {
		for _, d := range r.Route {
			qualify(d.Destination)
		}
	}
	for _, r := range rule.Spec.Tls {
		for _, d := range r.Route {
			qualify(d.Destination)
		}
	}
	return f.valid() && BindsToMesh(rule.Spec.Gateways)
}

func sidecar(_ *Sidecar, f field) bool { return f.valid() }

func peerAuthentication(rule *PeerAuthentication, f field) bool {
	if len(f.problems) > 0 {
		rule.Spec.Mtls, rule.Spec.PortLevelMtls = &security.PeerAuthentication_MutualTLS{Mode: security.PeerAuthentication_MutualTLS_STRICT}, nil
	}
	return true
}

func authorizationPolicy(rule *AuthorizationPolicy, f field) bool {
	if len(f.problems) > 0 || rule.Spec.Action == security.AuthorizationPolicy_CUSTOM {
		rule.Spec.Action, rule.Spec.Rules = security.AuthorizationPolicy_DENY, []*security.Rule{{}}
	}
	return rule.Spec.Action != security.AuthorizationPolicy_AUDIT
}
