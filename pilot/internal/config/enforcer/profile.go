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
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// podLimits are the [Limits] of one pod. Most pods have none.
type podLimits struct {
	ztunnel, proxyless bool
	tcpPorts           intern.List[uint16]
}

func (l podLimits) String() string { return fmt.Sprint(l.ztunnel, l.proxyless, l.tcpPorts.Slice()) }

// A profile is the pods that have the same labels and the same limits. Pods without limits have no profile.
type profile struct {
	limits podLimits
	labels registry.Labels
}

func (p *profile) equal(other *profile) bool {
	return p == other || p != nil && other != nil && p.limits == other.limits && maps.Equal(p.labels, other.labels)
}

func (p *profile) id() string { return fmt.Sprintf("%v %q", p.limits, map[string]string(p.labels)) } // maps print in order

// allProfiles is the group that has every profile. No label has this key.
const allProfiles = ""

func (p *profile) groups() []string {
	return slices.AppendSeq([]string{allProfiles}, maps.Keys(p.labels))
}

type profileSpec = incr.FoldSpec[string, *aggregate.Workload, *profile, pmap.Map[pmap.Map[*profile]]]

// profiles has those of a scope, in a group for each of their label keys. A replica that comes or goes leaves them the same.
var profiles = configstore.NewFold(func(s *configstore.Store) profileSpec {
	return profileSpec{
		Items: func(c *incr.Ctx, scope string) []pmap.Map[*aggregate.Workload] {
			if scope == wholeMesh {
				return []pmap.Map[*aggregate.Workload]{s.Registry.Workloads(c)}
			}
			return []pmap.Map[*aggregate.Workload]{s.Registry.Pods(c, scope), s.Registry.WorkloadEntries(c, scope)}
		},
		Map:   func(c *incr.Ctx, _, _ string, w *aggregate.Workload) *profile { return profileOf(c, s, w) },
		Equal: (*profile).equal,
		Reducer: func(string) func([]incr.Delta[*profile]) pmap.Map[pmap.Map[*profile]] {
			var groups incr.Groups[*profile]
			pods := counts[string]{}
			return func(deltas []incr.Delta[*profile]) pmap.Map[pmap.Map[*profile]] {
				for _, d := range deltas {
					if p := d.New; p != nil && pods.add(p.id()) {
						groups.Move(p.id(), p, nil, p.groups())
					}
					if p := d.Old; p != nil && pods.remove(p.id()) {
						groups.Move(p.id(), nil, p.groups(), nil)
					}
				}
				return groups.Map()
			}
		},
	}
})

type counts[K comparable] map[K]int

func (c counts[K]) add(key K) (first bool) {
	c[key]++
	return c[key] == 1
}

func (c counts[K]) remove(key K) (last bool) {
	if c[key]--; c[key] > 0 {
		return false
	}
	delete(c, key)
	return true
}

func profileOf(c *incr.Ctx, s *configstore.Store, w *aggregate.Workload) *profile {
	if !s.Registry.Selected(c, w.Ref) {
		return nil
	}
	limits := podLimits{ztunnel: w.Ambient, proxyless: w.Proxyless}
	if !w.Ambient && !w.Proxyless {
		limits.tcpPorts = intern.Of(tcpPorts(c, s, w))
	}
	if limits == (podLimits{}) {
		return nil
	}
	return &profile{limits, w.Labels}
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
