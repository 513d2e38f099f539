// Package enforcer finds where a security policy meets something that cannot enforce all of it:
// ztunnel, a proxyless gRPC server, or a port on which Envoy sees no requests.
package enforcer

import (
	"fmt"
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// Limits say what the pods of a policy cannot do.
type Limits struct {
	Ztunnel, Proxyless bool
	TCPPorts           []uint16 // sorted; of sidecars, gateways and waypoints
}

// LimitsOf returns the limits of the pods that a policy in a namespace applies to.
func LimitsOf(check *configstore.Checker, namespace string, to configstore.Attachment) (limits Limits) {
	add := func(scope string, selector registry.Labels) {
		for _, found := range limitsOfPods.Matching(check.Ctx, check.Store, scope, selector).All() {
			limits.Ztunnel, limits.Proxyless = limits.Ztunnel || found.ztunnel, limits.Proxyless || found.proxyless
			limits.TCPPorts = slices.AppendSeq(limits.TCPPorts, found.tcpPorts.All())
		}
	}
	scope := namespace
	if namespace == check.Config.RootNamespace {
		scope = aggregate.AllNamespaces
	}
	if len(to.Targets) == 0 {
		add(scope, to.Selector)
	}
	for _, target := range to.Targets {
		switch target.Kind {
		case gatewaystate.KindGateway:
			add(namespace, registry.Labels{gatewaystate.NameLabel: target.Name})
		case gatewaystate.KindGatewayClass:
			add(scope, registry.Labels{gatewaystate.ClassLabel: target.Name})
		}
		limits.TCPPorts = append(limits.TCPPorts, waypointTCPPorts(check, namespace, scope, target)...)
	}
	slices.Sort(limits.TCPPorts)
	limits.TCPPorts = slices.Compact(limits.TCPPorts)
	return limits
}

// Ports names some for a message.
func Ports(ports []uint16) string {
	switch len(ports) {
	case 1:
		return fmt.Sprint("TCP port ", ports[0])
	case 2:
		return fmt.Sprintf("TCP ports %d and %d", ports[0], ports[1])
	}
	return fmt.Sprintf("TCP ports %d, %d and %d more", ports[0], ports[1], len(ports)-2)
}
