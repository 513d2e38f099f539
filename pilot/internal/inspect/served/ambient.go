package served

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/ambientapi/workloadpb"
)

// AmbientService returns what a ztunnel has for one port of a service, named "namespace/hostname", or nil if the
// pods of a namespace do not see it.
func (c Config) AmbientService(key string, port uint16, from string) *Cluster {
	service := decode[workloadpb.Address](c, ambientapi.AddressType, key).GetService()
	if service == nil || service.GetVisibility() == workloadpb.Service_NAMESPACE && service.GetNamespace() != from {
		return nil
	}
	cluster := &Cluster{Discovery: Static}
	if service.GetLoadBalancing().GetMode() == workloadpb.LoadBalancing_PASSTHROUGH {
		cluster.Discovery = OriginalDestination
	}
	for _, name := range c.Names(ambientapi.AddressType) {
		w := decode[workloadpb.Address](c, ambientapi.AddressType, name).GetWorkload()
		for _, ports := range w.GetServices()[key].GetPorts() {
			if ports.GetServicePort() == uint32(port) {
				cluster.Endpoints = append(cluster.Endpoints, ambientEndpoint(w, ports.GetTargetPort()))
			}
		}
	}
	return cluster
}

func ambientEndpoint(w *workloadpb.Workload, port uint32) Endpoint {
	var ip string
	if addresses := w.GetAddresses(); len(addresses) > 0 {
		address, _ := netip.AddrFromSlice(addresses[0])
		ip = address.String()
	}
	e := Endpoint{
		Address: net.JoinHostPort(cmp.Or(ip, w.GetHostname()), strconv.Itoa(int(port))),
		Ready:   w.GetStatus() == workloadpb.WorkloadStatus_HEALTHY, Transport: Plaintext,
	}
	if w.GetTunnelProtocol() == workloadpb.TunnelProtocol_HBONE {
		e.Transport = HBONE
	}
	return e
}
