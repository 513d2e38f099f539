package mtls

import (
	"cmp"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/secret"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// A Source says where Envoy gets a secret. The zero Source is none.
type Source struct {
	name         string
	controlPlane bool // rather than the agent
}

// SystemRoots are those of the proxy's own image.
var SystemRoots = fileRoots("system")

// FromControlPlane returns the source of a secret that comes over ADS, or for the zero Ref none.
func FromControlPlane(ref secret.Ref) Source { return Source{ref.Name, ref.Name != ""} }

func fileRoots(path string) Source { return Source{name: "file-root:" + path} }

func filePair(chain, key string) Source { return Source{name: "file-cert:" + chain + "~" + key} }

func (s Source) config() *tlsv3.SdsSecretConfig {
	if s.controlPlane {
		return &tlsv3.SdsSecretConfig{Name: s.name, SdsConfig: typed.ADS()}
	}
	return agentSecret(s.name)
}

// An Origination is TLS to a server that is not the mesh's own.
type Origination struct {
	SNI string
	// Names are those of which the server's certificate must hold one. Without any it must hold the SNI.
	Names       []string
	Roots       Source // zero to accept any certificate
	Certificate Source // zero to present none
}

// Socket returns the client's end.
func (o *Origination) Socket(alpn ...string) *corev3.TransportSocket {
	context := &tlsv3.UpstreamTlsContext{Sni: o.SNI, CommonTlsContext: &tlsv3.CommonTlsContext{
		TlsParams:     &tlsv3.TlsParameters{TlsMaximumProtocolVersion: tlsv3.TlsParameters_TLSv1_3},
		AlpnProtocols: alpn,
	}}
	if o.Roots != (Source{}) {
		context.CommonTlsContext.ValidationContextType = validation(o.Roots, Peers{Names: o.Names})
		context.AutoSniSanValidation = len(o.Names) == 0
	}
	if o.Certificate != (Source{}) {
		context.CommonTlsContext.TlsCertificateSdsSecretConfigs = []*tlsv3.SdsSecretConfig{o.Certificate.config()}
	}
	return socket(context)
}

// Originate returns the socket for a DestinationRule's SIMPLE or MUTUAL mode.
func Originate(settings *networking.ClientTLSSettings, sni string, names []string, alpn ...string) *corev3.TransportSocket {
	o, named := Origination{SNI: sni, Names: names}, secret.OfClient(settings)
	if !settings.GetInsecureSkipVerify().GetValue() {
		o.Roots = cmp.Or(FromControlPlane(named.Roots), fileRoots(cmp.Or(settings.GetCaCertificates(), "system")))
	}
	if settings.GetMode() == networking.ClientTLSSettings_MUTUAL {
		o.Certificate = cmp.Or(FromControlPlane(named.Pair), filePair(settings.GetClientCertificate(), settings.GetPrivateKey()))
	}
	return o.Socket(alpn...)
}
