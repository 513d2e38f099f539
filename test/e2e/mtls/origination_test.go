package mtls

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

func TestTLSOriginationWithFiles(t *testing.T) {
	t.Parallel()
	m := sharedMesh(t)
	w := m.newPod(t, m.Namespace(t), "web")
	ca := testpki.NewAuthority(t)
	own := ca.Issue("web")
	roots, otherRoots := harness.WriteFile(t, "ca.pem", ca.Cert), harness.WriteFile(t, "ca.pem", testpki.NewAuthority(t).Cert)
	chain, key := harness.WriteFile(t, "chain.pem", own.Cert), harness.WriteFile(t, "key.pem", own.Key)
	lateRoots, lateKey := filepath.Join(t.TempDir(), "ca.pem"), filepath.Join(t.TempDir(), "key.pem")

	// declare starts a TLS server for a host, which the application will call in plaintext.
	declare := func(name string, clients tls.ClientAuthType, settings string) echo.Call {
		host, ip := name+".origin.test", harness.NewIP(t)
		config := &tls.Config{Certificates: []tls.Certificate{ca.Issue(host).TLS}, ClientAuth: clients, ClientCAs: ca.Pool()}
		listener, err := tls.Listen("tcp", harness.HostPort(ip, 443), config)
		harness.Must(t, err)
		server := &http.Server{Handler: echo.Handler(name), ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })
		m.Apply(t, w.namespace, fmt.Sprintf(`
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: %[1]s}
spec: {host: %[2]s, exportTo: [.], trafficPolicy: {tls: {sni: %[2]s, %[3]s}}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: %[1]s}
spec:
  hosts: [%[2]s]
  exportTo: [.]
  resolution: STATIC
  ports: [{name: http, number: %[4]d, targetPort: 443, protocol: HTTP}]
  endpoints: [{address: %[5]s}]
`, name, host, settings, httpPort, ip))
		return w.request(host, harness.HostIP, httpPort).Do
	}
	mutual := func(key string) string {
		return fmt.Sprintf("mode: MUTUAL, caCertificates: %s, clientCertificate: %s, privateKey: %s", roots, chain, key)
	}
	failing := map[string]echo.Call{
		"no-roots":    declare("no-roots", tls.NoClientCert, "mode: SIMPLE, caCertificates: "+lateRoots),
		"other-roots": declare("other-roots", tls.NoClientCert, "mode: SIMPLE, caCertificates: "+otherRoots),
	}
	w.inject(t, []string{"SSL_CERT_FILE=" + roots}) // a missing file holds back neither the start,
	failing["no-key"] = declare("no-key", tls.RequireAndVerifyClientCert, mutual(lateKey))
	w.awaitCluster(t, "no-key.origin.test")
	awaitStatus(t, http.StatusServiceUnavailable, failing["no-key"]) // which is when a lazy sidecar reads the files
	w.agent.AwaitLog(t, "cannot serve a secret.*"+lateKey)           // nor the changes that follow

	harness.AwaitBackend(t, "simple", declare("simple", tls.NoClientCert, "mode: SIMPLE, caCertificates: "+roots))
	harness.AwaitBackend(t, "system", declare("system", tls.NoClientCert, "mode: SIMPLE"))
	harness.AwaitBackend(t, "mutual", declare("mutual", tls.RequireAndVerifyClientCert, mutual(key)))
	for name, call := range failing {
		_, err := call.Once(t.Context())
		if refusal, ok := errors.AsType[*echo.StatusError](err); !ok || refusal.Code != http.StatusServiceUnavailable {
			t.Errorf("%s: got %v, want status 503", name, err)
		}
	}

	harness.ReplaceFile(t, lateRoots, ca.Cert)
	harness.ReplaceFile(t, otherRoots, ca.Cert)
	harness.ReplaceFile(t, lateKey, own.Key)
	for name, call := range failing {
		harness.AwaitBackend(t, name, call)
	}
}
