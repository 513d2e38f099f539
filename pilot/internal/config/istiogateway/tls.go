package istiogateway

import (
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
)

type settings = *networking.ServerTLSSettings

func namesCertificates(tls settings) bool {
	return tls.GetServerCertificate()+tls.GetPrivateKey()+tls.GetCaCertificates()+tls.GetCredentialName()+tls.GetCaCertCredentialName() != "" ||
		len(tls.GetCredentialNames())+len(tls.GetTlsCertificates()) > 0
}

// checkTLSServer completes a server whose protocol is HTTPS or TLS, and reports whether it is served.
func checkTLSServer(f validate.Field, written *networking.Server, server *gateway.Server) bool {
	tls := written.GetTls()
	if tls == nil {
		f.Missing("set a mode, such as SIMPLE with a credentialName")
		return false
	}
	if tls.HttpsRedirect {
		f.At("httpsRedirect").Warn("true", "has no effect on a TLS port", "set it on an HTTP server")
	}
	server.Protocol = gateway.TLSTerminate
	if strings.EqualFold(written.GetPort().GetProtocol(), "HTTPS") {
		server.Protocol = gateway.HTTPS
	}
	switch tls.Mode {
	case networking.ServerTLSSettings_AUTO_PASSTHROUGH:
		f.At("mode").Unsupported(tls.Mode.String(), leftOut, "use PASSTHROUGH with a VirtualService")
		return false
	case networking.ServerTLSSettings_PASSTHROUGH:
		server.Protocol = gateway.TLSPassthrough
		if namesCertificates(tls) {
			f.At("mode").Warn(tls.Mode.String(), "does not end TLS, so the certificates have no effect", "set the mode SIMPLE, or remove them")
		}
		return true
	case networking.ServerTLSSettings_ISTIO_MUTUAL:
		server.TLS = gateway.TLS{Mesh: true, Clients: gateway.RequireValid}
		if namesCertificates(tls) {
			f.At("mode").Invalid(tls.Mode.String(), "uses the mesh's own certificates", "remove the others, or use MUTUAL")
		}
	case networking.ServerTLSSettings_MUTUAL:
		server.TLS.Clients = gateway.RequireValid
	case networking.ServerTLSSettings_OPTIONAL_MUTUAL:
		server.TLS.Clients = gateway.ValidIfPresented
	case networking.ServerTLSSettings_SIMPLE:
	}
	if !server.TLS.Mesh {
		checkCertificates(f, tls, &server.TLS)
		checkAuthorities(f, tls, &server.TLS)
	}
	checkClients(f, tls, &server.TLS)
	checkParameters(f, tls, &server.TLS)
	if tls.CaCrl != "" {
		f.At("caCrl").Unsupported(tls.CaCrl, "the server refuses every connection", "use credentialName, and put the list in the Secret as ca.crl")
		server.Broken = true
	}
	return true
}

func secretNamed(name string) credential.Name {
	return credential.Name{Kind: credential.KindSecret, Name: name}
}

func checkCertificates(f validate.Field, tls settings, into *gateway.TLS) {
	var (
		secrets []credential.Name
		files   []gateway.CertificateFiles
		forms   = min(len(tls.CredentialNames), 1) + min(len(tls.TlsCertificates), 1)
	)
	if tls.CredentialName != "" {
		forms++
		secrets = append(secrets, secretNamed(f.At("credentialName").KeySecretName(tls.CredentialName)))
	}
	for i, name := range tls.CredentialNames {
		if name == "" {
			f.At("credentialNames").Item(i).Missing("name a Secret")
		}
		secrets = append(secrets, secretNamed(f.At("credentialNames").Item(i).KeySecretName(name)))
	}
	if tls.ServerCertificate != "" && tls.PrivateKey != "" || forms == 0 && tls.ServerCertificate+tls.PrivateKey != "" {
		forms++
		files = append(files, checkFiles(f, tls.ServerCertificate, tls.PrivateKey))
	}
	for i, pair := range tls.TlsCertificates {
		files = append(files, checkFiles(f.At("tlsCertificates").Item(i), pair.GetServerCertificate(), pair.GetPrivateKey()))
		f.At("tlsCertificates").Item(i).At("caCertificates").Ignored(pair.GetCaCertificates() != "")
	}
	switch {
	case forms == 0:
		f.Invalid("", "has no certificate to present", "set credentialName, or both serverCertificate and privateKey")
	case forms > 1:
		f.Invalid("", "names its certificates in several ways", "keep one of credentialName, credentialNames, serverCertificate and tlsCertificates")
	}
	into.Certificates, into.Files = intern.Of(slices.Compact(secrets)), intern.Of(slices.Compact(files))
}

func checkFiles(f validate.Field, chain, key string) gateway.CertificateFiles {
	if chain == "" || key == "" {
		f.Invalid("", "has only half of a certificate", "set both serverCertificate and privateKey")
	}
	f.At("serverCertificate").CertificatePath(chain)
	f.At("privateKey").CertificatePath(key)
	return gateway.CertificateFiles{Chain: chain, Key: key}
}

func checkAuthorities(f validate.Field, tls settings, into *gateway.TLS) {
	secrets := into.Certificates.Slice()
	switch {
	case into.Clients == gateway.NoClientCertificate:
		if tls.CaCertificates+tls.CaCertCredentialName != "" {
			f.At("mode").Warn(tls.Mode.String(), "asks clients for no certificate, so the CA has no effect", "use MUTUAL, or remove the CA")
		}
		return
	case tls.CaCertCredentialName != "":
		secrets = []credential.Name{secretNamed(f.At("caCertCredentialName").SecretName(tls.CaCertCredentialName))}
	case len(secrets) == 0 && tls.CaCertificates == "":
		f.At("caCertificates").Missing("name the file of the CA that signs the clients' certificates")
	}
	if len(secrets) == 0 {
		f.At("caCertificates").CertificatePath(tls.CaCertificates)
		into.CAFile = tls.CaCertificates
		return
	}
	into.ClientCAs = intern.Of(secrets[:1])
	if tls.CaCertificates != "" {
		f.At("caCertificates").Warn(tls.CaCertificates, "has no effect beside a Secret", "put the CA in the Secret as ca.crt")
	}
}

var hexDigest = regexp.MustCompile(`^([0-9a-fA-F]{64}|[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){31})$`)

func checkClients(f validate.Field, tls settings, into *gateway.TLS) {
	for i, name := range tls.SubjectAltNames {
		if name == "" {
			f.At("subjectAltNames").Item(i).Invalid("", "is empty", "write a name that a client's certificate has")
		}
	}
	for i, text := range tls.VerifyCertificateSpki {
		digest, err := base64.StdEncoding.Strict().DecodeString(text)
		if err != nil || len(digest) != sha256.Size || len(text) != base64.StdEncoding.EncodedLen(sha256.Size) {
			f.At("verifyCertificateSpki").Item(i).Invalid(text, "not a SHA-256 digest in base64", "write the digest of the client's public key")
		}
	}
	for i, text := range tls.VerifyCertificateHash {
		if !hexDigest.MatchString(text) {
			f.At("verifyCertificateHash").Item(i).Invalid(text, "not a SHA-256 digest in hex", "write the digest of the client's certificate")
		}
	}
	into.SubjectAltNames, into.SPKIs, into.Hashes = intern.Of(tls.SubjectAltNames), intern.Of(tls.VerifyCertificateSpki), intern.Of(tls.VerifyCertificateHash)
	pinned := len(tls.SubjectAltNames)+len(tls.VerifyCertificateSpki)+len(tls.VerifyCertificateHash) > 0
	switch {
	case into.Clients == gateway.NoClientCertificate && pinned:
		f.At("mode").Warn(tls.Mode.String(), "asks clients for no certificate, so their names and digests are not checked", "use MUTUAL")
	case into.Clients != gateway.NoClientCertificate && tls.GetInsecureSkipVerify().GetValue():
		into.Clients = gateway.InsecureFallback
	}
}

// What Envoy's TLS library knows. Any other name would have it refuse the port's whole listener.
var (
	cipherSuites = []string{
		"ECDHE-ECDSA-AES128-GCM-SHA256", "ECDHE-ECDSA-AES256-GCM-SHA384", "ECDHE-ECDSA-CHACHA20-POLY1305", "ECDHE-ECDSA-AES128-SHA", "ECDHE-ECDSA-AES256-SHA",
		"ECDHE-RSA-AES128-GCM-SHA256", "ECDHE-RSA-AES256-GCM-SHA384", "ECDHE-RSA-CHACHA20-POLY1305", "ECDHE-RSA-AES128-SHA", "ECDHE-RSA-AES256-SHA",
		"AES128-GCM-SHA256", "AES256-GCM-SHA384", "AES128-SHA", "AES256-SHA",
	}
	curves = []string{"X25519", "X25519MLKEM768", "P-256", "P-384", "P-521"}
)

func checkParameters(f validate.Field, tls settings, into *gateway.TLS) {
	into.MinVersion, into.MaxVersion = gateway.Version(tls.MinProtocolVersion), gateway.Version(tls.MaxProtocolVersion)
	least := tls.MinProtocolVersion
	if least == networking.ServerTLSSettings_TLS_AUTO {
		least = networking.ServerTLSSettings_TLSV1_2
	}
	if most := tls.MaxProtocolVersion; most != networking.ServerTLSSettings_TLS_AUTO && most < least {
		f.At("maxProtocolVersion").Invalid(most.String(), "is below the least version, "+least.String(), "raise it, or lower minProtocolVersion")
	}
	into.CipherSuites = checkKnown(f.At("cipherSuites"), tls.CipherSuites, cipherSuites)
	into.Curves = checkKnown(f.At("ecdhCurves"), tls.EcdhCurves, curves)
	for i, protocol := range tls.AlpnProtocols {
		if protocol == "" || len(protocol) > 255 || strings.Contains(protocol, ",") {
			f.At("alpnProtocols").Item(i).Invalid(protocol, "not an ALPN id", "write one such as h2 or http/1.1")
		}
	}
	into.ALPN = intern.Of(tls.AlpnProtocols)
}

// checkKnown returns the known names of a list, each once.
func checkKnown(f validate.Field, written, known []string) intern.List[string] {
	var kept []string
	for i, name := range written {
		switch {
		case !slices.Contains(known, name):
			f.Item(i).Unsupported(name, "it is left out", "choose among "+strings.Join(known, ", "))
		case !slices.Contains(kept, name):
			kept = append(kept, name)
		}
	}
	if len(written) > 0 && len(kept) == 0 {
		f.Invalid("", "names nothing that Envoy offers", "remove it to use Envoy's defaults")
	}
	return intern.Of(kept)
}
