package mtls

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestPeerAuthentication(t *testing.T) {
	t.Parallel()
	api := cluster(t)
	m, namespace := startMesh(t, api.Namespace(t)), api.Namespace(t)
	plain := m.startPlain(t, namespace, "plain")
	server := m.startInjected(t, namespace, "server")
	client := m.startInjected(t, namespace, "client", "--protocol=sotw")
	const selector = "selector: {matchLabels: {app: server}}, "

	// Each step builds on those before it, and differs from the last in what it first waits for.
	t.Run("by default both mutual TLS and plaintext are accepted", func(t *testing.T) {
		awaitPeer(t, client.identity(), client.call(server, httpPort))
		awaitPeer(t, client.identity(), client.call(server, grpcPort))
		for port := range protocols {
			harness.AwaitBackend(t, "server", client.call(server, port))
			harness.AwaitBackend(t, "server", server.plaintext(port))
		}
	})
	t.Run("hosts and ports are labels of metrics, not parts of their names", func(t *testing.T) {
		stats, err := harness.Get(client.status + "/stats/prometheus")
		harness.Must(t, err)
		if name := regexp.MustCompile(`# TYPE \S*(svc_cluster|0_0_0_0|_8080)\S*`).FindString(stats); name != "" {
			t.Error(name)
		}
		if want := fmt.Sprintf(`envoy_cluster_name="outbound|%d||%s"`, httpPort, server.host()); !strings.Contains(stats, want) {
			t.Errorf("no metric has %s", want)
		}
	})
	t.Run("a plaintext client cannot state an identity", func(t *testing.T) {
		header := http.Header{"X-Forwarded-Client-Cert": {"URI=" + client.identity()}}
		awaitPeer(t, "", echo.Request{Address: harness.HostPort(server.ip, httpPort), Header: header}.Do)
	})
	t.Run("STRICT for the mesh refuses plaintext", func(t *testing.T) {
		m.Apply(t, m.namespace, peerAuthentication("default", strict))
		for port := range protocols {
			awaitRefusal(t, server.plaintext(port))
			harness.AwaitBackend(t, "server", client.call(server, port))
		}
	})
	t.Run("STRICT covers ports that no Service names", func(t *testing.T) {
		harness.StartBackend(t, harness.BackendOptions{Name: "server", Address: ":6000", Pod: server.pod})
		if reply, err := server.plaintext(6000).Once(t.Context()); err == nil {
			t.Errorf("answered: %+v", reply)
		}
	})
	t.Run("an endpoint without a sidecar gets plaintext", func(t *testing.T) {
		for port := range protocols {
			harness.AwaitBackend(t, "plain", client.call(plain, port))
		}
	})
	t.Run("a server with the wrong identity is refused", func(t *testing.T) {
		entry := func(account string) string {
			return fmt.Sprintf(`{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: bank}, spec: {
				hosts: [bank.%s.test], exportTo: [.], location: MESH_INTERNAL, resolution: STATIC, ports: [{name: http, number: %d, protocol: HTTP}],
				endpoints: [{address: %s, serviceAccount: %s}]}}`, namespace, httpPort, server.ip, account)
		}
		call := echo.Call(client.request("bank."+namespace+".test", harness.HostIP, httpPort).Do)
		m.Apply(t, namespace, entry("bank"))
		harness.Eventually(t, "the client to refuse the server's certificate", func() error {
			if reply, err := call.Once(t.Context()); err == nil {
				return harness.Hopeless(fmt.Errorf("answered: %+v", reply))
			}
			stats, err := harness.Get(client.status + "/stats/prometheus?filter=ssl.fail_verify_san")
			if err == nil && harness.SumMetric(stats, "envoy_cluster_ssl_fail_verify_san") == 0 {
				return fmt.Errorf("no handshake has failed: %s", stats)
			}
			return err
		})
		m.Apply(t, namespace, entry("server"))
		awaitPeer(t, client.identity(), call)
	})
	t.Run("a namespace overrides the mesh", func(t *testing.T) {
		m.Apply(t, namespace, peerAuthentication("default", "mtls: {mode: PERMISSIVE}"))
		harness.AwaitBackend(t, "server", server.plaintext(httpPort))
	})
	t.Run("a workload overrides its namespace", func(t *testing.T) {
		m.Apply(t, namespace, peerAuthentication("server", selector+strict))
		awaitRefusal(t, server.plaintext(httpPort))
		harness.AwaitBackend(t, "client", client.plaintext(httpPort))
	})
	t.Run("a port overrides its workload", func(t *testing.T) {
		m.Apply(t, namespace, peerAuthentication("server", selector+strict+fmt.Sprintf(`, portLevelMtls: {"%d": {mode: DISABLE}}`, otherPort)))
		harness.AwaitBackend(t, "server", server.plaintext(otherPort))
		awaitPeer(t, "", client.call(server, otherPort))
		awaitRefusal(t, server.plaintext(httpPort))
		awaitPeer(t, client.identity(), client.call(server, httpPort))
	})
	t.Run("DISABLE turns clients to plaintext", func(t *testing.T) {
		m.Apply(t, namespace, peerAuthentication("server", selector+"mtls: {mode: DISABLE}"))
		awaitPeer(t, "", client.call(server, httpPort))
		harness.AwaitBackend(t, "server", client.call(server, tcpPort))
	})
}
