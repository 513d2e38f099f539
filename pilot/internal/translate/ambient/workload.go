// Package ambient translates services, workloads and peer authentication into the resources that
// ztunnel reads. Its functions are pure.
package ambient

import (
	"cmp"
	"net/netip"
	"strings"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/ambientapi/workloadpb"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Site is where some ztunnels run. The mesh is one network, so every address is said to be on theirs.
type Site struct{ Cluster, Network, TrustDomain string }

// A Workload is one with all that ztunnel is told about it.
type Workload struct {
	*aggregate.Workload
	UID      string
	Locality registry.Locality
	Services []Membership
	Policies []string
	Waypoint waypoint.Binding
}

// A Membership puts a workload behind a service, which is named "namespace/hostname".
type Membership struct {
	Service string
	Ports   []Port
}

// A Port is a service's port and the workload's port behind it.
type Port struct{ Service, Target uint16 }

// UID returns the name of an object's resource. ztunnel tells pods from other workloads by it.
func UID(ref registry.Ref) string {
	var group string
	switch ref.Kind {
	case registry.KindWorkloadEntry, registry.KindServiceEntry:
		group = "networking.istio.io"
	case registry.KindEndpointSlice:
		group = "discovery.k8s.io"
	}
	return ref.Source + "/" + group + "/" + ref.Kind + "/" + ref.Namespace + "/" + ref.Name
}

// EndpointUID returns the name of the resource behind an endpoint.
func EndpointUID(e *aggregate.Endpoint) string {
	if e.Workload != nil {
		return UID(e.Workload.Ref)
	}
	return UID(*e.Declarer) + "/" + e.Address
}

// SyntheticWorkload describes an endpoint that is only an address as a workload.
func SyntheticWorkload(e *aggregate.Endpoint) *aggregate.Workload {
	return &aggregate.Workload{Ref: *e.Declarer, Workload: &registry.Workload{
		Addresses: []string{e.Address}, Health: e.Health, Weight: e.Weight,
		Labels: e.Labels, ServiceAccount: e.ServiceAccount, Locality: e.Locality,
	}}
}

// Workload returns a workload's resource.
func (s Site) Workload(w Workload) *workloadpb.Address {
	owner := cmp.Or(w.Owner, w.Ref.Name)
	out := &workloadpb.Workload{
		Uid: w.UID, Name: w.Ref.Name, Namespace: w.Ref.Namespace, ServiceAccount: w.ServiceAccount,
		TrustDomain: s.TrustDomain, Network: s.Network, ClusterId: s.Cluster, Node: w.Node,
		AuthorizationPolicies: w.Policies, Waypoint: Waypoint(w.Waypoint),

		WorkloadType: workloadpb.WorkloadType_POD, WorkloadName: owner,
		CanonicalName:     istiostats.CanonicalService(w.Labels, owner),
		CanonicalRevision: istiostats.CanonicalRevision(w.Labels, "latest"),
	}
	if w.IsPod() {
		out.ClusterId = w.Ref.Source
	}
	// Every node is sent every workload, so what ztunnel assumes anyway is worth leaving out.
	if out.GetTrustDomain() == ambientapi.DefaultTrustDomain {
		out.TrustDomain = ""
	}
	if out.GetClusterId() == ambientapi.DefaultCluster {
		out.ClusterId = ""
	}
	for _, text := range w.Addresses {
		if address, err := netip.ParseAddr(text); err == nil {
			out.Addresses = append(out.Addresses, address.AsSlice())
		} else if !strings.HasPrefix(text, "unix://") {
			out.Hostname = text
		}
	}
	if w.HostNetwork {
		out.NetworkMode = workloadpb.NetworkMode_HOST_NETWORK
	}
	if out.NativeTunnel = w.Labels[capture.TunnelLabel] == capture.TunnelHTTP; out.GetNativeTunnel() || w.Ambient {
		out.TunnelProtocol = workloadpb.TunnelProtocol_HBONE
	}
	if w.Health != registry.Healthy {
		out.Status = workloadpb.WorkloadStatus_UNHEALTHY
	}
	if w.Locality != (registry.Locality{}) {
		out.Locality = &workloadpb.Locality{Region: w.Locality.Region, Zone: w.Locality.Zone, Subzone: w.Locality.Subzone}
	}
	if w.Weight > 1 {
		out.Capacity = wrapperspb.UInt32(w.Weight)
	}
	out.Services = make(map[string]*workloadpb.PortList, len(w.Services))
	for _, m := range w.Services {
		ports := new(workloadpb.PortList)
		for _, port := range m.Ports {
			ports.Ports = append(ports.Ports, &workloadpb.Port{ServicePort: uint32(port.Service), TargetPort: uint32(port.Target)})
		}
		out.Services[m.Service] = ports
	}
	return &workloadpb.Address{Type: &workloadpb.Address_Workload{Workload: out}}
}
