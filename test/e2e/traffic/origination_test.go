package traffic

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

func serveHTTPS(t *testing.T, config *tls.Config) netip.Addr {
	t.Helper()
	ip := harness.NewIP(t)
	listener, err := tls.Listen("tcp", harness.HostPort(ip, tlsPort), config)
	harness.Must(t, err)
	server := &http.Server{Handler: echo.Handler("outside"), ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return ip
}

func TestOriginatedTLSIsVerified(t *testing.T) {
	m := sharedSecuredMesh(t)
	m.forbidRejections(t)
	ca := testpki.NewAuthority(t)
	server, client := []tls.Certificate{ca.Issue("*.outside.test").TLS}, ca.Issue("client.test")
	open := serveHTTPS(t, &tls.Config{Certificates: server})
	guarded := serveHTTPS(t, &tls.Config{Certificates: server, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.Pool()})
	plain := harness.NewIP(t)
	harness.StartBackend(t, harness.BackendOptions{Name: "outside", Address: harness.HostPort(plain, tlsPort)})

	file := func(pem string) string { return harness.WriteFile(t, "file.pem", pem) }
	trusting := "caCertificates: " + file(ca.Cert)
	const refused = "(refused)"
	cases := map[string]struct {
		backend  netip.Addr
		tls, sni string
	}{
		"simple.outside.test":      {open, "mode: SIMPLE, " + trusting, "simple.outside.test"},
		"sni.example":              {open, "mode: SIMPLE, sni: alias.outside.test, " + trusting, "alias.outside.test"},
		"san.example":              {open, "mode: SIMPLE, subjectAltNames: [alias.outside.test], " + trusting, "san.example"},
		"unverified.example":       {open, "mode: SIMPLE, insecureSkipVerify: true", "unverified.example"},
		"mutual.outside.test":      {guarded, "mode: MUTUAL, clientCertificate: " + file(client.Cert) + ", privateKey: " + file(client.Key) + ", " + trusting, "mutual.outside.test"},
		"disabled.example":         {plain, "mode: DISABLE", ""},
		"wrong-name.example":       {open, "mode: SIMPLE, " + trusting, refused},
		"wrong-san.outside.test":   {open, "mode: SIMPLE, subjectAltNames: [other.test], " + trusting, refused},
		"wrong-root.outside.test":  {open, "mode: SIMPLE, caCertificates: " + file(testpki.NewAuthority(t).Cert), refused},
		"system-root.outside.test": {open, "mode: SIMPLE", refused},
		"anonymous.outside.test":   {guarded, "mode: SIMPLE, " + trusting, refused},
		"no-file.outside.test":     {open, "mode: SIMPLE, caCertificates: /no/such/file", refused},
		"secret.outside.test":      {open, "mode: MUTUAL, insecureSkipVerify: true, credentialName: s", refused},
		"secret.example":           {plain, "mode: MUTUAL, credentialName: s", refused},
		"revoked.outside.test":     {open, "mode: SIMPLE, caCrl: /crl.pem, " + trusting, refused},
		"mesh.example":             {plain, "mode: ISTIO_MUTUAL", refused},
	}
	namespace := m.cluster.Namespace(t)
	var objects []object
	for host, c := range cases {
		objects = append(objects,
			serviceEntry(fmt.Sprintf(`{hosts: [%s], exportTo: ["."], ports: [{number: 80, name: http, protocol: HTTP, targetPort: %d}],
				resolution: STATIC, endpoints: [{address: %s}]}`, host, tlsPort, c.backend)).named(host),
			destinationRule(fmt.Sprintf("{host: %s, trafficPolicy: {tls: {%s}}}", host, c.tls)).named(host))
	}
	m.write(t, namespace, objects...)
	pod := harness.NewPod(t)
	m.startAgent(t, pod, namespace, "client", "--ip="+pod.IP.String())
	get := func(host string) echo.Call {
		return echo.Request{Address: "192.0.2.1:80", Host: host, Dial: pod.DialContext}.Do
	}

	harness.AwaitBackend(t, "outside", get("simple.outside.test"))
	for host, c := range cases {
		t.Run(host, func(t *testing.T) {
			if c.sni == refused {
				answers(t, get(host), http.StatusServiceUnavailable)
			} else {
				equal(t, "server name", reply(t, get(host)).SNI, c.sni)
			}
		})
	}
}
