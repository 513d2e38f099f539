package virtualservice

import (
	"fmt"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
)

// Mesh is the gateway name that stands for every sidecar. Validation turns any other into "namespace/name".
const Mesh = "mesh"

// ForGateway returns the VirtualServices that are bound to a Gateway, given as "namespace/name".
// A proxy may use those that are [Visible] to it.
func ForGateway(c *incr.Ctx, s *configstore.Store, gateway string) pmap.Map[*Object] {
	return configstore.Group[Spec](c, s, gatewayKey(gateway))
}

// Visible reports whether a VirtualService is part of the mesh, and exported to a namespace.
func Visible(c *incr.Ctx, s *configstore.Store, rule *Object, namespace string) bool {
	return exportOf(s.Config, rule).Reaches(rule.Namespace, namespace) && s.Registry.Selected(c, rule.Ref)
}

func boundTo(spec Spec, gateway string) bool {
	if len(spec.GetGateways()) == 0 {
		return gateway == Mesh && !isDelegate(spec)
	}
	return slices.Contains(spec.GetGateways(), gateway)
}

// Gateways returns those that a rule is bound to, which may include the [Mesh].
func Gateways(rule *Object) []string {
	if len(rule.Spec.GetGateways()) == 0 && boundTo(rule.Spec, Mesh) {
		return []string{Mesh}
	}
	return rule.Spec.GetGateways()
}

func gatewayKey(gateway string) configstore.Key {
	return configstore.Key{Index: "gateway", Name: gateway}
}

// catchAllKey files the VirtualServices that take every request for a host of a gateway.
func catchAllKey(gateway, host string) configstore.Key {
	return configstore.Key{Index: "catch-all", Namespace: gateway, Name: host}
}

func gatewayKeys(rule *Object) (keys []configstore.Key) {
	for _, gateway := range rule.Spec.GetGateways() {
		if gateway == Mesh {
			continue
		}
		keys = append(keys, gatewayKey(gateway))
		if catchAllRule(rule.Spec, gateway) >= 0 {
			for _, host := range rule.Spec.GetHosts() {
				keys = append(keys, catchAllKey(gateway, host))
			}
		}
	}
	return keys
}

// catchAllRule returns the index of the first HTTP rule that takes every request on a gateway, or -1.
func catchAllRule(spec Spec, gateway string) int {
	return slices.IndexFunc(spec.GetHttp(), func(rule *networking.HTTPRoute) bool {
		return rule.GetDelegate() == nil && slices.ContainsFunc(orEverything(rule.GetMatch()), func(m *networking.HTTPMatchRequest) bool {
			return appliesOn(m.GetGateways(), gateway) && compileClient(m).Any() && compileMatch(m).CatchAll()
		})
	})
}

// appliesOn reports whether a match's list of gateways lets it apply on one.
func appliesOn(listed []string, gateway string) bool {
	return len(listed) == 0 || slices.Contains(listed, gateway)
}

// checkCatchAll reports a rule that no request reaches once a host's VirtualServices are merged.
func checkCatchAll(check *configstore.Checker, rule *Object) {
	for _, gateway := range rule.Spec.GetGateways() {
		i := catchAllRule(rule.Spec, gateway)
		if gateway == Mesh || i < 0 {
			continue
		}
		namespace, _, _ := strings.Cut(gateway, "/")
		for _, host := range rule.Spec.GetHosts() {
			rivals := configstore.ByKey[Spec](check.Ctx, check.Store, catchAllKey(gateway, host))
			first := slices.IndexFunc(rivals, func(o *Object) bool { return o == rule || Visible(check.Ctx, check.Store, o, namespace) })
			if first >= 0 && rivals[first] != rule {
				check.Warn(fmt.Sprintf("spec.http[%d]", i), "",
					fmt.Sprintf("has no effect for %s on gateway %s: the older %s takes every request too", host, gateway, rivals[first].Ref),
					"give one of the two a match")
			}
		}
	}
}

// checkGateways rewrites each name as "namespace/name".
func checkGateways(f validate.Field, names []string) {
	for i, written := range names {
		if written == Mesh {
			continue
		}
		namespace, name := splitGateway(written, f.Meta.Namespace)
		if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
			f.Item(i).Invalid(written, "not the name of a Gateway", `write "name", "namespace/name" or "mesh"`)
		}
		names[i] = namespace + "/" + name
	}
}

// splitGateway also reads Istio's older form, "name.namespace.svc.cluster.local".
func splitGateway(written, own string) (namespace, name string) {
	if namespace, name, found := strings.Cut(written, "/"); found {
		if namespace == "." {
			namespace = own
		}
		return namespace, name
	}
	if labels := strings.Split(written, "."); len(labels) > 1 {
		return labels[1], labels[0]
	}
	return own, written
}

func checkMatchedGateways(f validate.Field, spec Spec) {
	if isDelegate(spec) {
		return
	}
	for at, m := range clientMatches(spec) {
		for i, gateway := range m.GetGateways() {
			if !boundTo(spec, gateway) {
				f.At(at.protocol).Item(at.rule).At("match").Item(at.index).At("gateways").Item(i).
					Warn(gateway, "has no effect: the VirtualService is not bound to it", "add it to spec.gateways")
			}
		}
	}
}
