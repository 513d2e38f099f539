package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Rule is an object that names a host, with what it does to the client's traffic or why it does nothing.
type Rule struct {
	Object registry.Ref `json:"object"`
	Effect string       `json:"effect"`
}

func (e *explainer) addRule(ref registry.Ref, effect string) {
	if rule := (Rule{ref, effect}); !slices.Contains(e.Rules, rule) {
		e.Rules = append(e.Rules, rule)
	}
}

func names(rules []Rule, ref registry.Ref) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.Object == ref })
}

func (e *explainer) addRoutingRules(t *traffic) {
	if e.sidecar != nil {
		e.addRule(e.sidecar.Ref, "decides which hosts the client knows")
	}
	routed := false
	for _, r := range e.Routes {
		if r.Origin != nil {
			e.addRule(r.Origin.Object, "sets routes")
			routed = true
		}
	}
	if i := slices.IndexFunc(t.routings, func(r view.Routing) bool { return r.VirtualService != nil }); routed && i >= 0 {
		root := t.routings[i].VirtualService
		if !names(e.Rules, root.Ref) && slices.ContainsFunc(e.Rules, func(r Rule) bool { return r.Object.Kind == root.Ref.Kind }) {
			e.addRule(root.Ref, "delegates routes")
		}
	}
}

// addDestinationRules adds those of which some part is in the rule that the service's clusters are built from.
func (e *explainer) addDestinationRules(service *aggregate.Service) {
	if e.caller.node.Kind == proxy.Ztunnel {
		return
	}
	host, owner := e.Store.Host(e.ctx, service.Hostname), service.Owner.Ref.Namespace
	client := configstore.Client{Namespace: e.client.Namespace, Labels: e.caller.Labels, Imports: e.scope.Imports}
	merged := destinationrule.For(host, owner, client)
	for _, rule := range destinationrule.Applying(host, owner, client) {
		var effects, subsets []string
		if policy := rule.Spec.GetTrafficPolicy(); policy != nil && policy == merged.Spec.GetTrafficPolicy() {
			effects = append(effects, "sets the traffic policy")
		}
		for _, subset := range rule.Spec.GetSubsets() {
			if slices.Contains(merged.Spec.GetSubsets(), subset) {
				subsets = append(subsets, subset.GetName())
			}
		}
		if len(subsets) > 0 {
			effects = append(effects, "defines subsets "+strings.Join(subsets, ", "))
		}
		if len(effects) > 0 {
			e.addRule(rule.Ref, strings.Join(effects, " and "))
		}
	}
}

// addServerRules adds the policies of a waypoint, and of the servers that get traffic and have a proxy to enforce them.
func (e *explainer) addServerRules(service *aggregate.Service) {
	if w := waypoint.OfProxy(e.ctx, e.Store, e.caller.Workload); w != nil {
		for policy := range waypoint.Policies[requestauthn.Spec](e.ctx, e.Store, w, service).All() {
			e.addRule(policy.Ref, "has the waypoint verify tokens")
		}
		for policy := range waypoint.Policies[authzpolicy.Spec](e.ctx, e.Store, w, service).All() {
			e.addRule(policy.Ref, fmt.Sprintf("is enforced at the waypoint (%s)", policy.Spec.GetAction()))
		}
	}
	for _, endpoint := range e.servers {
		w := endpoint.Workload
		if w == nil || proxyOf(w.Workload, endpoint.Labels) == "" {
			continue
		}
		if policy, mode := peerauthn.In(e.ctx, e.Store, w.Ref.Namespace).Deciding(w.Labels, endpoint.Port); policy != nil {
			e.addRule(policy.Ref, fmt.Sprintf("sets the servers' mutual TLS to %s", mode))
		}
		for policy := range requestauthn.For(e.ctx, e.Store, w).All() {
			e.addRule(policy.Ref, "has the servers verify tokens")
		}
		for policy := range authzpolicy.For(e.ctx, e.Store, w).All() {
			e.addRule(policy.Ref, fmt.Sprintf("is enforced at the servers (%s)", policy.Spec.GetAction()))
		}
	}
}

// addIgnored lists the traffic rules that name the host in the namespaces that concern the client, and do nothing for it.
func (e *explainer) addIgnored(hostname string) {
	add := func(ref registry.Ref, reason string) {
		if e.caller.node.Kind == proxy.Ztunnel {
			reason = "ztunnel applies no traffic rules"
		}
		if !names(e.Rules, ref) && !names(e.Ignored, ref) {
			e.Ignored = append(e.Ignored, Rule{ref, reason})
		}
	}
	const unrouted = "none of its routes is served to this client"
	host, namespaces := e.Store.Host(e.ctx, hostname), []string{e.From, e.Config.RootNamespace, virtualservice.Public}
	if e.Owner != nil {
		namespaces = append(namespaces, e.Owner.Namespace)
		service := gatewaystate.Object{Kind: e.Owner.Kind, Namespace: e.Owner.Namespace, Name: e.Owner.Name}
		for _, rule := range configstore.ByKey[*gatewayapi.Route](e.ctx, e.Store, gatewayapi.ChildKey(service)) {
			add(rule.Ref, unrouted)
		}
	}
	for _, namespace := range namespaces {
		for _, rule := range configstore.ForHost[virtualservice.Spec](host, namespace) {
			add(rule.Ref, unrouted)
		}
		for _, rule := range configstore.ForHost[destinationrule.Spec](host, namespace) {
			add(rule.Ref, "nothing that it sets is on this client's routes")
		}
	}
}
