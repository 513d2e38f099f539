package cluster

import (
	"cmp"
	"net/netip"
	"slices"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	"google.golang.org/protobuf/types/known/structpb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// NeedsTunnel reports whether HBONE is the only mutual TLS that an endpoint accepts.
func NeedsTunnel(e *aggregate.Endpoint) bool {
	return e.Workload != nil && e.Workload.Ambient || mtls.TunnelOnly(e.Labels)
}

// MayTunnelByDestination reports whether the cluster goes by [hbone.Destinations] once it has such an
// endpoint, for a client with HBONE.
func (p Spec) MayTunnelByDestination() bool {
	return !p.Service.Owner.External && !p.Client.Waypoint && p.Discovery() == ByOriginalDestination
}

// tunnelTo returns the IP of an endpoint that the client reaches through a tunnel. Like ztunnel, it does so
// whatever a rule or a PeerAuthentication says of TLS.
func (p Spec) tunnelTo(e *aggregate.Endpoint) (netip.Addr, bool) {
	if !p.Client.HBONE || !NeedsTunnel(e) && !p.ViaWaypoint || p.Discovery() != ByAssignment && !p.MayTunnelByDestination() {
		return netip.Addr{}, false
	}
	address, err := netip.ParseAddr(e.Address)
	return address, err == nil
}

// nobody is an identity that no certificate has.
const nobody = "none"

// identitiesOf returns those of which an endpoint must prove one: its own, in each trust domain.
func (p Spec) identitiesOf(e *aggregate.Endpoint) (identities []string) {
	var allowed []string
	if p.tls.GetMode() == networking.ClientTLSSettings_ISTIO_MUTUAL {
		allowed = p.tls.GetSubjectAltNames()
	}
	namespace := e.Declarer.Namespace
	if e.Workload != nil {
		namespace = e.Workload.Ref.Namespace
	}
	for _, domain := range p.Mesh.TrustDomains() {
		identity := mtls.Identity(domain, namespace, cmp.Or(e.ServiceAccount, "default"))
		if len(allowed) == 0 || slices.Contains(allowed, identity) {
			identities = append(identities, identity)
		}
	}
	if len(identities) == 0 {
		return []string{nobody}
	}
	return identities
}

func (p Spec) tunnelledEndpoint(e *aggregate.Endpoint, ip netip.Addr) *endpointv3.LbEndpoint {
	at := netip.AddrPortFrom(ip, e.Port)
	if p.ViaWaypoint {
		target, _ := p.addressAtWaypoint()
		return hbone.WaypointEndpoint(ip, target, p.identitiesOf(e))
	}
	out := hbone.Endpoint(at, p.identitiesOf(e))
	if p.Balancer.GetConsistentHash() != nil { // it keeps the place in the ring that it has for clients without a tunnel
		out.Metadata.FilterMetadata["envoy.lb"] = &structpb.Struct{Fields: map[string]*structpb.Value{"hash_key": structpb.NewStringValue(at.String())}}
	}
	return out
}

// addTunnel completes a cluster that has its sockets. TLS that a rule originates is meant for the
// application, and goes through the tunnel. The mesh's own gives way to it.
func (p Spec) addTunnel(c *clusterv3.Cluster, backends Backends) {
	switch {
	case !p.Client.HBONE:
	case p.MayTunnelByDestination():
		p.tunnelByDestination(c, backends)
	case p.Discovery() == ByAssignment:
		// Whatever its endpoints are now: a cluster that changed along with them would come too late.
		var inside *corev3.TransportSocket
		if p.originatesTLS() {
			inside = c.GetTransportSocket()
		}
		c.TransportSocketMatches = append(c.TransportSocketMatches, hbone.SocketMatch(inside))
	}
}

func (p Spec) tunnelByDestination(c *clusterv3.Cluster, backends Backends) {
	to := hbone.Destinations{Port: cmp.Or(p.portOverride(), p.Name.Port), Identities: map[netip.Addr][]string{}}
	var addresses, last []string
	alike := p.Service.Owner.Headless()
	for i := range backends.Endpoints {
		e := &backends.Endpoints[i]
		if e.ServicePort != p.Name.Port {
			continue
		}
		ip, tunnelled := p.tunnelTo(e)
		if !tunnelled {
			alike = false
			continue
		}
		identities := p.identitiesOf(e)
		alike = alike && (last == nil || slices.Equal(last, identities))
		to.Identities[ip], addresses, last = identities, append(addresses, e.Address), identities
	}
	switch {
	case len(addresses) == 0:
		return
	case alike: // then the cluster stays as it is while the Service scales
		to.Identities, to.Otherwise = nil, last
		if !p.originatesTLS() {
			c.TransportSocket = nil
		}
	case p.tls.GetMode() == networking.ClientTLSSettings_ISTIO_MUTUAL:
		useAt(c, addresses, "hbone", plaintext)
	}
	to.Apply(c)
}
