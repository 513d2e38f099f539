package inspect

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Port is one port of a service.
type Port struct {
	Number    uint16   `json:"number"`
	Protocol  string   `json:"protocol"`
	Addresses []string `json:"addresses,omitempty"`
}

// An Endpoint is one address behind one port.
type Endpoint struct {
	Port     uint16       `json:"port"` // the service's
	Address  string       `json:"address"`
	Health   string       `json:"health"`
	Source   registry.Ref `json:"source"`
	Locality string       `json:"locality,omitempty"`
	MTLS     bool         `json:"mtls"`
}

// A Rule is an object that shapes the traffic for a name.
type Rule struct {
	Object registry.Ref `json:"object"`
	Effect string       `json:"effect"`
}

var healthNames = map[registry.Health]string{
	registry.Healthy: "ready", registry.Unhealthy: "not ready", registry.Draining: "draining", registry.Terminating: "terminating",
}

func (e *explainer) describe(service *aggregate.Service) {
	for _, port := range service.Ports {
		described := Port{Number: port.Number, Protocol: cmp.Or(string(port.Protocol), "detected")}
		for _, prefix := range port.Addresses {
			described.Addresses = append(described.Addresses, aggregate.AddressText(prefix))
		}
		for _, address := range port.Allocated {
			described.Addresses = append(described.Addresses, address.String())
		}
		e.Ports = append(e.Ports, described)
	}

	namespace := service.Owner.Ref.Namespace
	for _, rule := range destinationrule.Applying(e.Store.Host(e.ctx, service.Hostname), namespace, e.ruleClient()) {
		e.addRule(rule.Ref, destinationEffect(rule))
	}
	peers := peerauthn.In(e.ctx, e.Store, namespace)
	for _, endpoint := range e.Registry.Endpoints(e.ctx, service) {
		address := endpoint.Address
		if endpoint.Port != 0 {
			address = net.JoinHostPort(address, strconv.Itoa(int(endpoint.Port)))
		}
		ambient := endpoint.Workload != nil && endpoint.Workload.Ambient
		e.Endpoints = append(e.Endpoints, Endpoint{
			Port: endpoint.ServicePort, Address: address, Health: healthNames[endpoint.Health], Source: *endpoint.Declarer,
			Locality: endpoint.Locality.String(),
			MTLS:     ambient || mtls.Capable(endpoint.Labels) && peers.For(endpoint.Labels).On(endpoint.Port) != peerauthn.Disable,
		})
		if endpoint.Workload != nil {
			e.addServerRules(endpoint.Workload)
		}
	}
}

func (e *explainer) ruleClient() configstore.Client {
	return configstore.Client{Namespace: e.From, Imports: e.scope.Imports}
}

func (e *explainer) addRule(ref registry.Ref, effect string) {
	if rule := (Rule{ref, effect}); !slices.Contains(e.Rules, rule) {
		e.Rules = append(e.Rules, rule)
	}
}

func (e *explainer) addRoutes(hostname string) {
	if e.sidecar != nil {
		e.addRule(e.sidecar.Ref, "decides which hosts the client's sidecars know")
	}
	objects, routes := routingObjects(e.Store.Host(e.ctx, hostname), e.ruleClient())
	for _, ref := range objects {
		e.addRule(ref, routingEffect(routes[ref]))
	}
}

func routingEffect(routes *routemodel.Routes) string {
	var targets []string
	for d := range routes.Destinations() {
		target := d.Host
		if d.Subset != "" {
			target += " (" + d.Subset + ")"
		}
		if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	if len(targets) == 0 {
		return "answers or redirects its requests"
	}
	return "routes to " + strings.Join(targets, ", ")
}

func destinationEffect(rule *destinationrule.Object) string {
	var effects, subsets []string
	if rule.Spec.GetTrafficPolicy() != nil {
		effects = append(effects, "sets the traffic policy")
	}
	for _, subset := range rule.Spec.GetSubsets() {
		subsets = append(subsets, subset.GetName())
	}
	if len(subsets) > 0 {
		effects = append(effects, "defines subsets "+strings.Join(subsets, ", "))
	}
	return cmp.Or(strings.Join(effects, " and "), "sets nothing")
}

func (e *explainer) addServerRules(w *aggregate.Workload) {
	for _, policy := range peerauthn.In(e.ctx, e.Store, w.Ref.Namespace).Policies(w.Labels) {
		e.addRule(policy.Ref, fmt.Sprintf("sets the servers' mutual TLS to %s", policy.Spec.GetMtls().GetMode()))
	}
	for policy := range requestauthn.For(e.ctx, e.Store, w).All() {
		e.addRule(policy.Ref, "has the servers verify tokens")
	}
	for policy := range authzpolicy.For(e.ctx, e.Store, w).All() {
		e.addRule(policy.Ref, fmt.Sprintf("is enforced at the servers (%s)", policy.Spec.GetAction()))
	}
}
