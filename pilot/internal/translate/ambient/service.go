package ambient

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/internal/ambientapi/workloadpb"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

var appProtocols = map[registry.Protocol]workloadpb.AppProtocol{
	registry.ProtocolHTTP:  workloadpb.AppProtocol_HTTP11,
	registry.ProtocolHTTP2: workloadpb.AppProtocol_HTTP2,
	registry.ProtocolGRPC:  workloadpb.AppProtocol_GRPC,
}

// Service returns a service's resource and its single addresses. A canonical service is the one
// for clients whose own namespace does not define its hostname. Hidden returns, sorted, the addresses
// to leave out of a range.
func (s Site) Service(service *aggregate.Service, canonical bool, hidden func(netip.Prefix) []netip.Addr) (*workloadpb.Address, []netip.Addr) {
	owner := service.Owner
	out := &workloadpb.Service{
		Name: owner.Ref.Name, Namespace: owner.Ref.Namespace, Hostname: service.Hostname,
		Canonical: canonical, LoadBalancing: balancing(service),
	}
	for _, member := range service.Members {
		out.SubjectAltNames = append(out.SubjectAltNames, member.SubjectAltNames...)
	}
	if !owner.Exported().Public() {
		out.Visibility = workloadpb.Service_NAMESPACE // ztunnel knows nothing in between
	}
	var prefixes []netip.Prefix
	for _, port := range service.Ports {
		target := cmp.Or(port.Target, port.Number)
		if port.TargetName != "" {
			target = 0
		}
		out.Ports = append(out.Ports, &workloadpb.Port{ServicePort: uint32(port.Number), TargetPort: uint32(target), AppProtocol: appProtocols[port.Protocol]})
		prefixes = append(prefixes, port.Addresses...)
		for _, address := range port.Allocated {
			prefixes = append(prefixes, netip.PrefixFrom(address, address.BitLen()))
		}
	}
	slices.SortFunc(prefixes, netip.Prefix.Compare)
	var addresses []netip.Addr
	for _, prefix := range slices.Compact(prefixes) {
		if prefix.IsSingleIP() {
			addresses = append(addresses, prefix.Addr())
			out.Addresses = append(out.Addresses, &workloadpb.NetworkAddress{Network: s.Network, Address: prefix.Addr().AsSlice()})
			continue
		}
		for _, part := range carve(prefix, hidden(prefix)) {
			out.Addresses = append(out.Addresses, &workloadpb.NetworkAddress{Network: s.Network, Address: part.Addr().AsSlice(), Length: new(uint32(part.Bits()))})
		}
	}
	return &workloadpb.Address{Type: &workloadpb.Address_Service{Service: out}}, addresses
}

// carve returns the ranges that are left of one without some of its addresses, which are sorted.
// A lone address beside a hole goes too: ztunnel's DNS would take it for the service's own.
func carve(whole netip.Prefix, holes []netip.Addr) []netip.Prefix {
	switch {
	case whole.IsSingleIP():
		return nil
	case len(holes) == 0:
		return []netip.Prefix{whole}
	}
	bytes := whole.Addr().AsSlice()
	bytes[whole.Bits()/8] |= 0x80 >> (whole.Bits() % 8)
	middle, _ := netip.AddrFromSlice(bytes)
	i, _ := slices.BinarySearchFunc(holes, middle, netip.Addr.Compare)
	return append(carve(netip.PrefixFrom(whole.Addr(), whole.Bits()+1), holes[:i]), carve(netip.PrefixFrom(middle, whole.Bits()+1), holes[i:])...)
}

func balancing(service *aggregate.Service) *workloadpb.LoadBalancing {
	zone := []workloadpb.LoadBalancing_Scope{workloadpb.LoadBalancing_NETWORK, workloadpb.LoadBalancing_REGION, workloadpb.LoadBalancing_ZONE}
	out := new(workloadpb.LoadBalancing)
	switch {
	case service.Owner.Resolution == registry.ResolveNone:
		out.Mode = workloadpb.LoadBalancing_PASSTHROUGH
	case service.Owner.NodeLocal:
		out.Mode, out.RoutingPreference = workloadpb.LoadBalancing_STRICT, []workloadpb.LoadBalancing_Scope{workloadpb.LoadBalancing_NODE}
	case service.Distribution == registry.PreferSameZone:
		out.Mode, out.RoutingPreference = workloadpb.LoadBalancing_FAILOVER, zone
	case service.Distribution == registry.PreferSameNode:
		out.Mode, out.RoutingPreference = workloadpb.LoadBalancing_FAILOVER, zone
		out.RoutingPreference = append(out.RoutingPreference, workloadpb.LoadBalancing_SUBZONE, workloadpb.LoadBalancing_NODE)
	case !service.Owner.ServeUnready:
		return nil
	}
	if service.Owner.ServeUnready {
		out.HealthPolicy = workloadpb.LoadBalancing_ALLOW_ALL
	}
	return out
}
