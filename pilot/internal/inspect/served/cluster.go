package served

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	internalv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/internal_upstream/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/xds"
)

// A Transport says how a connection to an endpoint is secured.
type Transport string

// The transports.
const (
	Plaintext Transport = "plaintext" // the application's bytes, as they are
	MTLS      Transport = "mTLS"      // with the mesh's identities
	HBONE     Transport = "mTLS (HBONE)"
	TLS       Transport = "originated TLS"
	MutualTLS Transport = "originated TLS, with a client certificate"
)

// OfMesh reports whether both ends prove their identities in the mesh.
func (t Transport) OfMesh() bool { return t == MTLS || t == HBONE }

// A Discovery says how a cluster finds its endpoints.
type Discovery string

// The kinds of discovery.
const (
	EDS                 Discovery = "EDS"
	DNS                 Discovery = "DNS"
	Static              Discovery = "static"
	OriginalDestination Discovery = "original destination"
)

// A Cluster is a group of endpoints that routes lead to.
type Cluster struct {
	Discovery Discovery
	Endpoints []Endpoint // none under OriginalDestination

	message *clusterv3.Cluster
	tunnels map[string]*structpb.Value // says which original destinations are reached by HBONE
}

// An Endpoint is one address of a cluster.
type Endpoint struct {
	Address   string // with its port, unless it is a socket's path
	Ready     bool
	Locality  string
	Priority  uint32
	Transport Transport

	message        *endpointv3.LbEndpoint
	localityWeight uint32
}

// Cluster returns a cluster with its endpoints, or nil if the proxy has none of that name.
func (c Config) Cluster(name string) *Cluster {
	message := decode[clusterv3.Cluster](c, xds.ClusterType, name)
	if message == nil {
		return nil
	}
	cluster, assignment := &Cluster{Discovery: Static, message: message}, message.GetLoadAssignment()
	switch kind := message.GetType(); {
	case kind == clusterv3.Cluster_EDS:
		cluster.Discovery = EDS
		assignment = decode[endpointv3.ClusterLoadAssignment](c, xds.EndpointType, cmp.Or(message.GetEdsClusterConfig().GetServiceName(), name))
	case kind == clusterv3.Cluster_ORIGINAL_DST:
		cluster.Discovery = OriginalDestination
	case kind != clusterv3.Cluster_STATIC, message.GetClusterType() != nil:
		cluster.Discovery = DNS
	}
	for _, group := range assignment.GetEndpoints() {
		at := group.GetLocality()
		for _, e := range group.GetLbEndpoints() {
			// Its internal listener goes by the address that was dialled.
			if tunnels := e.GetMetadata().GetFilterMetadata()["fairway.tunnel"].GetFields(); tunnels["by_address"] != nil {
				cluster.Discovery, cluster.tunnels = OriginalDestination, tunnels
				continue
			}
			cluster.Endpoints = append(cluster.Endpoints, Endpoint{
				Address: addressOf(e), Ready: e.GetHealthStatus() <= corev3.HealthStatus_HEALTHY,
				Locality: strings.TrimRight(at.GetRegion()+"/"+at.GetZone()+"/"+at.GetSubZone(), "/"), Priority: group.GetPriority(),
				Transport: cluster.transportOf(cluster.socketFor(e.GetMetadata())), message: e, localityWeight: group.GetLoadBalancingWeight().GetValue(),
			})
		}
	}
	return cluster
}

func addressOf(e *endpointv3.LbEndpoint) string {
	address := e.GetEndpoint().GetAddress()
	if internal := address.GetEnvoyInternalAddress(); internal != nil {
		behind, _, _ := strings.Cut(internal.GetEndpointId(), "/")
		return behind
	}
	if pipe := address.GetPipe(); pipe != nil {
		return "unix://" + pipe.GetPath()
	}
	return net.JoinHostPort(address.GetSocketAddress().GetAddress(), strconv.Itoa(int(address.GetSocketAddress().GetPortValue())))
}

// Ready counts the endpoints that take traffic.
func (c *Cluster) Ready() (count int) {
	for _, e := range c.Endpoints {
		if e.Ready {
			count++
		}
	}
	return count
}

// Transports returns those that the cluster can use, sorted.
func (c *Cluster) Transports() []Transport {
	all := []Transport{c.transportOf(c.message.GetTransportSocket())}
	for _, option := range c.message.GetTransportSocketMatches() {
		all = append(all, c.transportOf(option.GetTransportSocket()))
	}
	if c.tunnels != nil {
		all = append(all, HBONE)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// TransportTo returns the transport by which a cluster of [OriginalDestination] reaches an IP address.
func (c *Cluster) TransportTo(ip string) Transport {
	if c.identitiesAt(ip) != "" {
		return HBONE
	}
	return c.transportOf(c.socketTo(ip))
}

// identitiesAt lists those of which the server at an original destination must prove one, if it is reached by HBONE.
func (c *Cluster) identitiesAt(ip string) string {
	return cmp.Or(c.tunnels["by_address"].GetStructValue().GetFields()[net.JoinHostPort(ip, "0")], c.tunnels["otherwise"]).GetStringValue()
}

func (c *Cluster) socketTo(ip string) *corev3.TransportSocket {
	picked := c.message.GetTransportSocketMatcher().GetMatcherTree().GetExactMatchMap().GetMap()[net.JoinHostPort(ip, "0")]
	for _, option := range c.message.GetTransportSocketMatches() {
		if picked != nil && option.GetName() == picked.GetAction().GetName() {
			return option.GetTransportSocket()
		}
	}
	return c.socketFor(nil)
}

// socketFor takes the first socket whose match is within an endpoint's metadata, or else the cluster's own.
func (c *Cluster) socketFor(metadata *corev3.Metadata) *corev3.TransportSocket {
	has := metadata.GetFilterMetadata()["envoy.transport_socket_match"].GetFields()
	for _, option := range c.message.GetTransportSocketMatches() {
		matches := true
		for key, want := range option.GetMatch().GetFields() {
			matches = matches && proto.Equal(has[key], want)
		}
		if matches {
			return option.GetTransportSocket()
		}
	}
	return c.message.GetTransportSocket()
}

func (c *Cluster) transportOf(socket *corev3.TransportSocket) Transport {
	if internal := unpack[internalv3.InternalUpstreamTransport](socket.GetTypedConfig()); internal != nil {
		if c.tunnels == nil {
			return HBONE
		}
		socket = internal.GetTransportSocket() // that of the destinations without a tunnel
	}
	context := unpack[tlsv3.UpstreamTlsContext](socket.GetTypedConfig())
	switch name := strings.TrimPrefix(socket.GetName(), "envoy.transport_sockets."); {
	case socket == nil || name == "raw_buffer":
		return Plaintext
	case context == nil:
		return Transport(name)
	case mtls.PresentsWorkload(context.GetCommonTlsContext()):
		return MTLS
	case len(context.GetCommonTlsContext().GetTlsCertificateSdsSecretConfigs()) > 0:
		return MutualTLS
	}
	return TLS
}
