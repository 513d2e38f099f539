package secret

import (
	"fmt"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// A Holder is a proxy, as far as its right to a secret goes.
type Holder struct {
	Namespace, Account string
	// Verified says that it has proved both, which it can do only on the TLS port.
	Verified bool
	// Remote says that it is in another cluster, whose Secrets are not read.
	Remote bool
	// OfGateway says that its account is that of the Gateway API Gateway which it serves.
	OfGateway bool
}

// A Result is a secret as one holder gets it. With neither a secret nor a fault, it is still being fetched.
type Result struct {
	Secret *tlsv3.Secret
	Fault  string // it quotes no data
}

// Resolve returns what a holder gets under a name. It reads no object that the holder has no right to.
func Resolve(c *incr.Ctx, in *gatewaystate.Inputs, h Holder, ref Ref) Result {
	switch {
	case ref.roots && !ref.istio: // roots are public, and these were named by one who may refer to them
	case !h.Verified:
		return Result{Fault: "the proxy is not authenticated"}
	case !ref.istio && !h.OfGateway:
		return Result{Fault: "the proxy does not have the Gateway's service account"}
	case h.Remote:
		return Result{Fault: "the proxy is in another cluster, whose Secrets Fairway does not read"}
	case ref.istio && !ref.roots:
		allowed, known := in.MayListSecrets(c, h.Namespace, h.Account)
		if !known {
			return Result{}
		}
		if !allowed {
			return Result{Fault: fmt.Sprintf("service account %s/%s may not list the Secrets of its namespace", h.Namespace, h.Account)}
		}
	}
	return read(c, in, h.Namespace, ref)
}

// FaultIn says why no proxy of a namespace can have a secret, or returns "".
func FaultIn(c *incr.Ctx, in *gatewaystate.Inputs, namespace string, ref Ref) string {
	return read(c, in, namespace, ref).Fault
}

func read(c *incr.Ctx, in *gatewaystate.Inputs, namespace string, ref Ref) Result {
	var roots, revoked string
	sources := ref.sources.Slice()
	for i, name := range sources {
		if ref.istio {
			name.Namespace = namespace
		}
		value := in.Credential(c, name)
		switch {
		case value == nil:
			return Result{}
		case ref.istio && value.Absent && i < len(sources)-1:
			continue
		case !ref.roots:
			return pair(ref, name, value)
		case value.RootsFault != "":
			return Result{Fault: name.String() + ": " + value.RootsFault}
		}
		roots, revoked = roots+value.Roots, revoked+value.CRL
		if ref.istio {
			break
		}
	}
	if roots == "" { // to Envoy, no roots would mean no checks
		return Result{Fault: "it names no CA certificate"}
	}
	checks := &tlsv3.CertificateValidationContext{TrustedCa: inline(roots), Crl: inline(revoked)}
	return Result{Secret: &tlsv3.Secret{Name: ref.Name, Type: &tlsv3.Secret_ValidationContext{ValidationContext: checks}}}
}

func pair(ref Ref, name credential.Name, value *credential.Value) Result {
	if value.PairFault != "" {
		return Result{Fault: name.String() + ": " + value.PairFault}
	}
	certificate := &tlsv3.TlsCertificate{CertificateChain: inline(value.Chain), PrivateKey: inline(value.Key.PEM()), OcspStaple: inline(value.Staple)}
	return Result{Secret: &tlsv3.Secret{Name: ref.Name, Type: &tlsv3.Secret_TlsCertificate{TlsCertificate: certificate}}}
}

func inline(content string) *corev3.DataSource {
	if content == "" {
		return nil
	}
	return &corev3.DataSource{Specifier: &corev3.DataSource_InlineBytes{InlineBytes: []byte(content)}}
}
