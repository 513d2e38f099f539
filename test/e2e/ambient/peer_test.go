package ambient_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func (m *mesh) awaitRefusal(from *corev1.Pod, address string) {
	m.t.Helper()
	harness.Eventually(m.t, from.Name+" to be refused by "+address, func() error {
		if _, err := m.CallFrom(from, echo.Request{Address: address}).Once(m.t.Context()); err == nil {
			return errors.New("it got an answer")
		}
		return nil
	})
}

func TestRealZtunnel(t *testing.T) {
	harness.Peer(t, "ztunnel")
	m := newMesh(t)
	m.deploy(m.ambient, "client", "")
	m.deploy(m.ambient, "other", "")
	m.deploy(m.ambient, "server", "")
	m.deploy(m.plain, "outsider", "")
	client, other, server := m.await(m.ambient, "client"), m.await(m.ambient, "other"), m.await(m.ambient, "server")
	outsider := m.await(m.plain, "outsider")
	service := "server." + m.ambient + ".svc.cluster.local:80"
	toServer := echo.Request{Address: service}
	identity := func(account string) string { return "cluster.local/ns/" + m.ambient + "/sa/" + account }
	run := func(name string, f func(t *testing.T)) {
		t.Run(name, func(inner *testing.T) { m.t = inner; f(inner) })
		m.t = t
	}

	run("pods talk by Service name over HBONE", func(t *testing.T) {
		reply := harness.AwaitBackend(t, "server", m.CallFrom(client, echo.Request{Address: "server:80"}))
		if !strings.HasPrefix(reply.Remote, client.Status.PodIP+":") {
			t.Errorf("the server saw %s, not the client's address", reply.Remote)
		}
		m.awaitAccessLog(`src.identity="spiffe://`+identity("client")+`"`, "dst.addr="+server.Status.PodIP+":15008",
			"dst.hbone_addr="+server.Status.PodIP+":8080", `dst.identity="spiffe://`+identity("server")+`"`, `direction="inbound"`)
		harness.AwaitBackend(t, "outsider", m.CallFrom(client, echo.Request{Address: "outsider." + m.plain + ":80"}))
	})

	run("a ServiceEntry resolves", func(t *testing.T) {
		m.Apply(t, m.ambient, fmt.Sprintf(`
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: legacy}
spec:
  hosts: [legacy.example.test]
  ports: [{name: http, number: 80, protocol: HTTP}]
  resolution: STATIC
  endpoints: [{address: %s, ports: {http: %d}}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: alias}
spec:
  hosts: [alias.example.test]
  ports: [{name: http, number: 80, protocol: HTTP}]
  resolution: DNS
  endpoints: [{address: outsider.%s.svc.cluster.local}]`, harness.HostIP, m.external.Address.Port(), m.plain))
		harness.AwaitBackend(t, "outsider", m.CallFrom(client, echo.Request{Address: "alias.example.test:80"}))
		harness.AwaitBackend(t, "external", m.CallFrom(client, echo.Request{Address: "legacy.example.test:80"}))
	})

	run("STRICT refuses a pod outside the mesh, and probes pass", func(t *testing.T) {
		harness.AwaitBackend(t, "server", m.CallFrom(outsider, toServer))
		m.Apply(t, m.ambient, strict)
		m.awaitRefusal(outsider, service)
		m.awaitAccessLog(`src.workload="outsider"`, "explicitly denied by")
		harness.AwaitBackend(t, "server", m.CallFrom(client, toServer))
		m.deploy(m.ambient, "probed", "")
		m.await(m.ambient, "probed")
	})

	run("a port can be exempt from STRICT", func(t *testing.T) {
		m.Apply(t, m.ambient, `
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: other}
spec: {selector: {matchLabels: {app: other}}, portLevelMtls: {"8080": {mode: PERMISSIVE}}}`)
		harness.AwaitBackend(t, "other", m.CallFrom(outsider, echo.Request{Address: "other." + m.ambient + ":80"}))
	})

	run("policy goes by identity", func(t *testing.T) {
		harness.AwaitBackend(t, "server", m.CallFrom(other, toServer))
		m.Apply(t, m.ambient, `
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: server}
spec: {selector: {matchLabels: {app: server}}, rules: [{from: [{source: {principals: [`+identity("client")+`]}}]}]}`)
		m.awaitRefusal(other, service)
		harness.AwaitBackend(t, "server", m.CallFrom(client, toServer))
	})

	run("explain says what ztunnel does", func(t *testing.T) {
		requireExplained(t, m.Node, []*corev1.Pod{client, other, outsider},
			service, server.Status.PodIP+":8080", "other."+m.ambient+":80", "outsider."+m.plain+":80")
	})

	run("ztunnel is upgraded under running pods", func(t *testing.T) {
		old := m.AwaitPod(t, system, ztunnelPods)
		if log := m.Logs(t, old, "ztunnel"); strings.Contains(log, "NACK") {
			t.Errorf("ztunnel rejected a resource:\n%s", log)
		}
		load := harness.StartLoad(t, echo.Request{Address: server.Status.PodIP + ":8080", Dial: m.Network(t, client).DialContext}.Do)
		m.Kubectl(t, "rollout", "restart", "-n", system, "daemonset/ztunnel")
		m.AwaitRollout(t, system, "daemonset/ztunnel")
		m.AwaitNoPods(t, system, ztunnelPods+",controller-revision-hash="+old.Labels["controller-revision-hash"])
		load.AwaitMore(t, 20)
		// No loss is promised: a connection that is queued at the old listener when it closes is reset.
		t.Logf("across the upgrade: %+v", load.Stop())
		m.awaitCaptured(client)
		m.awaitRefusal(outsider, service)
	})

	run("sidecars, gateways and ambient pods meet under STRICT", func(*testing.T) { m.meetSidecars(client, other, server) })
}
