package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	"google.golang.org/protobuf/types/known/structpb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/secret"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// meshTLSMatch marks, in an endpoint's metadata and in a cluster's socket, the mesh's mutual TLS.
var meshTLSMatch = &structpb.Struct{Fields: map[string]*structpb.Value{"tlsMode": structpb.NewStringValue("istio")}}

func (p Spec) originatesTLS() bool {
	return p.BackendTLS != nil || p.tls.GetMode() == networking.ClientTLSSettings_SIMPLE || p.tls.GetMode() == networking.ClientTLSSettings_MUTUAL
}

// autoMTLS reports whether mutual TLS is used with whichever endpoints accept it.
func (p Spec) autoMTLS() bool {
	return p.tls == nil && !p.ViaWaypoint && p.Mesh.AutoMTLS && !p.Service.Owner.External && !p.Client.NoSDS && !p.Client.Proxyless
}

// AnnouncesHTTP reports whether the cluster tells a server's sidecar that its connections carry HTTP,
// although its port may carry anything. A TCP proxy has to correct that.
func (p Spec) AnnouncesHTTP() bool {
	return (p.port.Protocol == registry.ProtocolAuto || p.undeclared) && (p.autoMTLS() || p.tls.GetMode() == networking.ClientTLSSettings_ISTIO_MUTUAL)
}

// Secrets returns those that the rule has the cluster get from the control plane.
func (p Spec) Secrets() []secret.Ref { return secret.OfClient(p.tls).Refs() }

// canSecure reports whether the client can do the TLS that the rule demands.
func (p Spec) canSecure() bool {
	switch {
	case p.Closed:
		return false
	case p.BackendTLS != nil:
		return !p.Client.NoSDS || p.BackendTLS.Roots != mtls.SystemRoots
	case p.tls.GetMode() == networking.ClientTLSSettings_DISABLE:
		return true
	case p.tls.GetCaCrl() != "":
		return false
	case len(p.Secrets()) > 0 && !p.Client.Gateway && p.Rule.GetWorkloadSelector() == nil:
		return false // a sidecar is given a Secret only by a rule that selects it
	case p.Client.Proxyless && p.originatesTLS():
		return false
	}
	needsNoSecret := p.tls.GetMode() == networking.ClientTLSSettings_SIMPLE && p.tls.GetInsecureSkipVerify().GetValue()
	return needsNoSecret || !p.Client.NoSDS
}

func (p Spec) secure(c *clusterv3.Cluster, identities aggregate.Identities, backends Backends) {
	speaksHTTP2 := p.httpOptions().version == http2
	switch {
	case p.originatesTLS():
		var alpn []string
		if speaksHTTP2 {
			alpn = []string{"h2"}
		}
		if p.BackendTLS != nil {
			c.TransportSocket = p.BackendTLS.Socket(alpn...)
			return
		}
		sni, names := p.tls.GetSni(), p.tls.GetSubjectAltNames()
		if sni == "" && !strings.HasPrefix(p.Name.Hostname, "*") {
			sni = p.Name.Hostname
		}
		if len(names) == 0 {
			names = identities.SubjectAltNames
		}
		c.TransportSocket = mtls.Originate(p.tls, sni, names, alpn...)
		return
	case !p.autoMTLS() && p.tls.GetMode() != networking.ClientTLSSettings_ISTIO_MUTUAL:
		return
	}

	// "http/1.1" is never offered: once it is agreed on, the server cannot detect HTTP/2.
	alpn := []string{mtls.ALPNMesh}
	if speaksHTTP2 {
		alpn = []string{mtls.ALPNHTTP2, mtls.ALPNMesh, "h2"}
	} else if p.port.Protocol.IsHTTP() || p.port.Protocol == registry.ProtocolAuto {
		alpn = []string{mtls.ALPNHTTP11, mtls.ALPNMesh}
	}
	const maxSNI = 255
	sni := cmp.Or(p.tls.GetSni(), fmt.Sprintf("outbound_.%d_.%s_.%s", p.Name.Port, p.Name.Subset, p.Name.Hostname))
	socket := mtls.Client(sni[:min(len(sni), maxSNI)], p.servers(identities), alpn...)
	switch {
	case !p.autoMTLS():
		c.TransportSocket = socket
	case p.Discovery() != ByOriginalDestination:
		c.TransportSocketMatches = []*clusterv3.Cluster_TransportSocketMatch{{Name: "tlsMode-istio", Match: meshTLSMatch, TransportSocket: socket}}
	default:
		p.secureByDestination(c, socket, backends)
	}
}

// servers returns the identities that the cluster's endpoints may present.
func (p Spec) servers(identities aggregate.Identities) mtls.Peers {
	if names := p.tls.GetSubjectAltNames(); len(names) > 0 {
		return mtls.Peers{Names: names}
	}
	peers := mtls.Peers{Names: slices.Clip(identities.SubjectAltNames), TrustDomains: p.Mesh.TrustDomains()}
	for _, account := range identities.ServiceAccounts {
		for _, domain := range peers.TrustDomains {
			peers.Names = append(peers.Names, mtls.Identity(domain, p.Service.Owner.Ref.Namespace, account))
		}
	}
	return peers
}
