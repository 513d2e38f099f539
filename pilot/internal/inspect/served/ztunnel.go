package served

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/ambientapi/workloadpb"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// A Ztunnel evaluates its config for the streams of one pod, as the program would.
type Ztunnel struct {
	// Ask returns what it is sent when it asks for an address, a workload's UID or a service's "namespace/hostname".
	Ask func(name string) Config
	// UID is the pod's, and Namespace and Identity are too. The mesh need not know a pod that only calls.
	UID, Namespace, Identity string
}

// A destination is what ztunnel has at an address.
type destination struct {
	service *workloadpb.Service
	members []*workloadpb.Workload // the service's, or else the workload at the address
}

func serviceKey(s *workloadpb.Service) string { return s.GetNamespace() + "/" + s.GetHostname() }

func (z Ztunnel) find(name string) (d destination) {
	config := z.Ask(name)
	address, _ := netip.ParseAddr(name)
	var workloads []*workloadpb.Workload
	for _, key := range config.Names(ambientapi.AddressType) {
		found := decode[workloadpb.Address](config, ambientapi.AddressType, key)
		switch s := found.GetService(); {
		case s == nil:
			workloads = append(workloads, found.GetWorkload())
		case key != name && !hasAddress(s, address): // a waypoint's, which comes along unasked
		case s.GetNamespace() == z.Namespace, d.service == nil && s.GetVisibility() != workloadpb.Service_NAMESPACE:
			d.service = s
		}
	}
	d.members = slices.DeleteFunc(workloads, func(w *workloadpb.Workload) bool {
		if d.service != nil {
			return w.GetServices()[serviceKey(d.service)] == nil
		}
		return w.GetUid() != name && (w.GetNetworkMode() == workloadpb.NetworkMode_HOST_NETWORK || !slices.Contains(addressesOf(w), address))
	})
	return d
}

func hasAddress(s *workloadpb.Service, address netip.Addr) bool {
	return slices.ContainsFunc(s.GetAddresses(), func(a *workloadpb.NetworkAddress) bool { return slices.Equal(a.GetAddress(), address.AsSlice()) })
}

func addressesOf(w *workloadpb.Workload) (addresses []netip.Addr) {
	for _, bytes := range w.GetAddresses() {
		address, _ := netip.AddrFromSlice(bytes)
		addresses = append(addresses, address)
	}
	return addresses
}

func identityOf(w *workloadpb.Workload) string {
	return mtls.Identity(cmp.Or(w.GetTrustDomain(), ambientapi.DefaultTrustDomain), w.GetNamespace(), cmp.Or(w.GetServiceAccount(), "default"))
}

func (z Ztunnel) own() *workloadpb.Workload {
	if members := z.find(z.UID).members; len(members) > 0 {
		return members[0]
	}
	return nil
}

// Outbound returns what becomes of a stream that the pod opens. If it is to an address in a service's range,
// ranged is that service's "namespace/hostname".
func (z Ztunnel) Outbound(s Stream, ranged string) []Exit {
	d := z.find(cmp.Or(ranged, s.Address.String()))
	waypoint := d.service.GetWaypoint()
	if d.service == nil && len(d.members) > 0 {
		waypoint = d.members[0].GetWaypoint()
	}
	if waypoint != nil {
		return z.toWaypoint(s, waypoint)
	}
	switch {
	case d.service != nil && d.service.GetLoadBalancing().GetMode() != workloadpb.LoadBalancing_PASSTHROUGH:
		return z.balance(s, d, s.Port, func(w *workloadpb.Workload, port uint16) Exit { return z.to(s, w, port) })
	case d.service == nil && len(d.members) > 0:
		exit := z.to(s, d.members[0], s.Port)
		exit.Percent = 100
		return []Exit{exit}
	}
	return []Exit{{Percent: 100, Cluster: cluster.Passthrough, Transport: Plaintext, Endpoint: strings.Trim(addressText(s.Address, s.Port), opaque), Next: &s}}
}

func (z Ztunnel) toWaypoint(s Stream, at *workloadpb.GatewayAddress) []Exit {
	name := at.GetHostname().GetNamespace() + "/" + at.GetHostname().GetHostname()
	if address, ok := netip.AddrFromSlice(at.GetAddress().GetAddress()); ok {
		name = address.String()
	}
	d, step := z.find(name), Step{Stage: StageRoute, Text: "the destination has a waypoint"}
	if d.service == nil {
		return []Exit{{Percent: 100, Steps: []Step{step}, End: s.Closed(Fails, "its waypoint does not exist, or does not take its traffic")}}
	}
	exits := z.balance(s, d, uint16(at.GetHboneMtlsPort()), func(w *workloadpb.Workload, port uint16) Exit {
		next := z.tunnel(s, w)
		next.Address, next.Port = addressIn(w, s.Address), port
		return Exit{Endpoint: addressText(next.Address, port), Transport: HBONE, Next: &next}
	})
	for i := range exits {
		exits[i].Steps = []Step{step}
	}
	return exits
}

func (z Ztunnel) tunnel(s Stream, server *workloadpb.Workload) Stream {
	h := Handshake{Identity: z.Identity, ALPN: []string{"h2"}}
	h.servers = append(h.servers, typed.Exact(identityOf(server)))
	return s.inTunnel(addressText(s.Address, s.Port)).within(h)
}

// addressIn prefers the family of another address. It is invalid for a workload that is a DNS name.
func addressIn(w *workloadpb.Workload, like netip.Addr) netip.Addr {
	addresses := append(addressesOf(w), netip.Addr{})
	if slices.Contains(addresses, like) && like.IsValid() {
		return like
	}
	return addresses[max(0, slices.IndexFunc(addresses, func(a netip.Addr) bool { return a.IsValid() && a.Is6() == like.Is6() }))]
}

func (z Ztunnel) to(s Stream, w *workloadpb.Workload, port uint16) Exit {
	s.Address, s.Port = addressIn(w, s.Address), port
	e := ambientEndpoint(w, uint32(port))
	if e.Transport == HBONE {
		s = z.tunnel(s, w)
		s.Port = capture.TunnelPort
	}
	return Exit{Endpoint: e.Address, Transport: e.Transport, Next: &s}
}

// balance shares a stream among a service's ready workloads that are nearest to the pod.
func (z Ztunnel) balance(s Stream, d destination, port uint16, to func(*workloadpb.Workload, uint16) Exit) (exits []Exit) {
	name, settings, own := cluster.Name{Port: port, Hostname: d.service.GetHostname()}.String(), d.service.GetLoadBalancing(), z.own()
	targets, ranks, best := map[*workloadpb.Workload]uint32{}, map[*workloadpb.Workload]int{}, 0
	if settings.GetMode() == workloadpb.LoadBalancing_STRICT {
		best = len(settings.GetRoutingPreference())
	}
	for _, w := range d.members {
		for _, p := range w.GetServices()[serviceKey(d.service)].GetPorts() {
			if p.GetServicePort() == uint32(port) {
				targets[w], ranks[w] = p.GetTargetPort(), -1
			}
		}
		if targets[w] != 0 && (w.GetStatus() == workloadpb.WorkloadStatus_HEALTHY || settings.GetHealthPolicy() == workloadpb.LoadBalancing_ALLOW_ALL) {
			ranks[w] = nearness(settings.GetRoutingPreference(), own, w)
			best = max(best, ranks[w])
		}
	}
	var idle []Endpoint
	var total float64
	for _, w := range d.members {
		if targets[w] == 0 {
			continue
		}
		if ranks[w] < best {
			idle = append(idle, ambientEndpoint(w, targets[w]))
			continue
		}
		exit := to(w, uint16(targets[w]))
		exit.Percent = float64(max(w.GetCapacity().GetValue(), 1))
		exits, total = append(exits, exit), total+exit.Percent
	}
	if len(exits) == 0 {
		reason := noEndpoint
		if len(idle) > 0 {
			reason = noneReady
		}
		exits, total = []Exit{{Percent: 1, End: s.Closed(Fails, reason)}}, 1
	}
	for i := range exits {
		exits[i].Cluster, exits[i].Idle, exits[i].Percent = name, idle, 100*exits[i].Percent/total
	}
	return exits
}

// nearness counts the scopes that two workloads share, up to the first that they do not.
func nearness(scopes []workloadpb.LoadBalancing_Scope, a, b *workloadpb.Workload) int {
	place := func(w *workloadpb.Workload, scope workloadpb.LoadBalancing_Scope) string {
		return map[workloadpb.LoadBalancing_Scope]string{
			workloadpb.LoadBalancing_REGION: w.GetLocality().GetRegion(), workloadpb.LoadBalancing_ZONE: w.GetLocality().GetZone(),
			workloadpb.LoadBalancing_SUBZONE: w.GetLocality().GetSubzone(), workloadpb.LoadBalancing_NODE: w.GetNode(),
			workloadpb.LoadBalancing_CLUSTER: w.GetClusterId(),
		}[scope]
	}
	for i, scope := range scopes {
		if place(a, scope) != place(b, scope) {
			return i
		}
	}
	return len(scopes)
}

// Inbound returns what becomes of a stream that the pod is sent.
func (z Ztunnel) Inbound(s Stream) Exit {
	v := &visit{Stream: s}
	if s.Port == capture.TunnelPort {
		if s.Tunnel == nil || !s.TLS[0].Accepts(z.Identity) {
			return Exit{Percent: 100, End: s.Closed(Fails, "the caller opens no tunnel, or does not accept the server's identity, "+z.Identity)}
		}
		v.peer, v.Stream = s.TLS[0].Identity, s.outOfTunnel()
		v.Address, v.Port = s.Target().Addr(), s.Target().Port()
		v.add(Step{Stage: StageTLS, Text: "mutual TLS, from " + v.peer + " to " + z.Identity, Port: v.Port})
	}
	end := v.admit(z.Ask(z.UID), z.own())
	exit := Exit{Percent: 100, Steps: v.steps, Doubt: v.doubt, End: end}
	if end == nil {
		exit.Next = &v.Stream
	}
	return exit
}
