package ambient

import (
	"github.com/fairway-mesh/fairway/internal/ambientapi/workloadpb"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
)

// Waypoint returns where ztunnel sends the traffic of a binding, or nil. For one with a fault that is a
// name which no service has, so ztunnel refuses the connections.
func Waypoint(b waypoint.Binding) *workloadpb.GatewayAddress {
	if !b.Exists() {
		return nil
	}
	name := &workloadpb.NamespacedHostname{Namespace: b.Name.Namespace, Hostname: b.Name.Name + ".unusable-waypoint.invalid"}
	if b.Usable() {
		name.Hostname = b.Waypoint.Hostname
	}
	return &workloadpb.GatewayAddress{Destination: &workloadpb.GatewayAddress_Hostname{Hostname: name}, HboneMtlsPort: capture.TunnelPort}
}
