// Package enforcer finds where a security policy meets something that cannot enforce all of it:
// ztunnel, a proxyless gRPC server, or a port on which Envoy sees no requests.
package enforcer

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/attachment"
	"github.com/fairway-mesh/fairway/pilot/internal/config/istiogateway"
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

// LimitsOf returns those of the pods that a policy in a namespace applies to.
func LimitsOf(check *configstore.Checker, namespace string, to configstore.Attachment) (limits Limits) {
	scope := namespace
	if namespace == check.Config.RootNamespace {
		scope = wholeMesh
	}
	for _, p := range profiles.Get(check.Store).Get(check.Ctx, scope).All() {
		if p.selectedBy(namespace, to) {
			limits.Ztunnel, limits.Proxyless = limits.Ztunnel || p.Ztunnel, limits.Proxyless || p.Proxyless
			limits.TCPPorts = append(limits.TCPPorts, p.TCPPorts...)
		}
	}
	for _, target := range to.Targets {
		limits.TCPPorts = append(limits.TCPPorts, waypointTCPPorts(check, namespace, target)...)
	}
	slices.Sort(limits.TCPPorts)
	limits.TCPPorts = slices.Compact(limits.TCPPorts)
	return limits
}

const wholeMesh = ""

// A profile is the pods that have the same labels and the same limits.
type profile struct {
	Limits
	namespace string
	labels    registry.Labels
}

// key is empty for pods without limits. Maps print in order.
func (p profile) key() string {
	if !p.Ztunnel && !p.Proxyless && len(p.TCPPorts) == 0 {
		return ""
	}
	return fmt.Sprintf("%v %s %q", p.Limits, p.namespace, map[string]string(p.labels))
}

func (p profile) selectedBy(namespace string, to configstore.Attachment) bool {
	if len(to.Targets) == 0 {
		return p.labels.Contains(to.Selector)
	}
	return slices.ContainsFunc(to.Targets, func(t configstore.Target) bool {
		return t.Kind == gatewaystate.KindGateway && namespace == p.namespace && p.labels[gatewaystate.NameLabel] == t.Name ||
			t.Kind == gatewaystate.KindGatewayClass && p.labels[gatewaystate.ClassLabel] == t.Name
	})
}

// profiles has those with limits, by scope. A replica that comes or goes leaves them the same, and so wakes no check.
var profiles = configstore.NewDerived(func(g *incr.Graph, s *configstore.Store) *incr.Memo[string, pmap.Map[profile]] {
	fold := incr.NewFold(g, incr.FoldSpec[string, *aggregate.Workload, profile, pmap.Map[profile]]{
		Items: func(c *incr.Ctx, scope string) []pmap.Map[*aggregate.Workload] {
			if scope == wholeMesh {
				return []pmap.Map[*aggregate.Workload]{s.Registry.Workloads(c)}
			}
			return []pmap.Map[*aggregate.Workload]{s.Registry.Pods(c, scope)}
		},
		Map:     func(c *incr.Ctx, _, _ string, w *aggregate.Workload) profile { return profileOf(c, s, w) },
		Equal:   func(a, b profile) bool { return a.key() == b.key() },
		Reducer: distinct,
	})
	return incr.NewMemo(g, fold.Get, incr.Same)
})

func distinct(string) func([]incr.Delta[profile]) pmap.Map[profile] {
	var all pmap.Editor[profile]
	pods := map[string]int{}
	return func(deltas []incr.Delta[profile]) pmap.Map[profile] {
		for _, d := range deltas {
			if key := d.New.key(); key != "" {
				pods[key]++
				if pods[key] == 1 {
					all.Set(key, d.New)
				}
			}
			if key := d.Old.key(); key != "" {
				pods[key]--
				if pods[key] == 0 {
					delete(pods, key)
					all.Delete(key)
				}
			}
		}
		return all.Map()
	}
}

func profileOf(c *incr.Ctx, s *configstore.Store, w *aggregate.Workload) profile {
	if !s.Registry.Selected(c, w.Ref) {
		return profile{}
	}
	p := profile{Limits{Ztunnel: w.Ambient, Proxyless: w.Proxyless}, w.Ref.Namespace, w.Labels}
	if !w.Ambient && !w.Proxyless {
		p.TCPPorts = tcpPorts(c, s, w)
	}
	return p
}

// tcpPorts returns those that a sidecar's services, or a gateway's servers, declare to be other than HTTP.
func tcpPorts(c *incr.Ctx, s *configstore.Store, w *aggregate.Workload) []uint16 {
	ports := map[uint16]bool{}
	switch name := w.Labels[gatewaystate.NameLabel]; {
	case name != "":
		for server := range attachment.GatewayOf(c, s, w.Ref.Namespace, name).Servers.All() {
			ports[server.Port] = ports[server.Port] || !server.Protocol.IsHTTP()
		}
	case w.Labels[capture.TLSModeLabel] == capture.TLSModeIstio:
		for _, port := range s.Registry.ServedPorts(c, w) {
			ports[port.Number] = port.Protocol != registry.ProtocolAuto && !port.Protocol.IsHTTP()
		}
	default:
		for _, server := range istiogateway.Servers(c, s, istiogateway.SelectionOf(c, s, w)) {
			ports[server.TargetPort] = ports[server.TargetPort] || !server.Protocol.IsHTTP()
		}
	}
	maps.DeleteFunc(ports, func(_ uint16, isTCP bool) bool { return !isTCP })
	return slices.Sorted(maps.Keys(ports))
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
