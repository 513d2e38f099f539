package enforcer

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/incr"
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

var limitsOfPods = configstore.NewPodIndex(func(c *incr.Ctx, s *configstore.Store, w *aggregate.Workload) podLimits {
	if w.Ambient || w.Proxyless {
		return podLimits{ztunnel: w.Ambient, proxyless: w.Proxyless}
	}
	return podLimits{tcpPorts: intern.Of(tcpPorts(c, s, w))}
})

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
