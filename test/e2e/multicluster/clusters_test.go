package multicluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestEndpointsPoolWhileTheSecretExists(t *testing.T) {
	m := newMesh(t)
	local, remote := m.service(m.west, m.namespace, "web", 80), m.service(m.east, m.namespace, "web", 80)
	local.runOn(t, "west")
	remote.runOn(t, "east")
	m.start()
	call := local.from(m.client("west"))
	awaitBackends(t, call, "west")

	load := harness.StartLoad(t, call)
	m.join(m.east.Kubeconfig)
	awaitBackends(t, call, "east", "west")
	awaitBackends(t, remote.from(m.client("east")), "east", "west")
	remote.runOn(t, "east-2")
	awaitBackends(t, call, "east-2", "west")
	m.west.Delete(t, m.namespace, m.secret(m.east.Kubeconfig))
	awaitBackends(t, call, "west")
	load.StopWithoutLoss(t)
}

// The Service is only in the remote cluster, so a moment without that would fail requests.
func TestRotatingASecretLosesNoRequest(t *testing.T) {
	m := newMesh(t)
	remote := m.service(m.east, m.namespace, "web", 80)
	remote.runOn(t, "first")
	old, kubeconfig := m.east.Relay(t)
	m.join(kubeconfig)
	m.start()
	call := remote.from(m.client("west"))
	harness.AwaitBackend(t, "first", call)
	load := harness.StartLoad(t, call)

	for round := range 3 {
		next, kubeconfig := m.east.Relay(t)
		next.Cut()
		m.join(kubeconfig)
		m.awaitEast("degraded")
		remote.runOn(t, fmt.Sprint("before-", round))
		load.AwaitBackend(t, fmt.Sprint("before-", round))

		next.Restore()
		m.awaitEast("healthy")
		old.Cut()
		remote.runOn(t, fmt.Sprint("after-", round))
		load.AwaitBackend(t, fmt.Sprint("after-", round))
		old = next
	}
	t.Logf("%d requests", load.StopWithoutLoss(t).Sent)
}

func TestADeadRemoteBlocksNeitherStartUpNorLocalChanges(t *testing.T) {
	m := newMesh(t)
	local, remote := m.service(m.west, m.namespace, "web", 80), m.service(m.east, m.namespace, "web", 80)
	local.runOn(t, "west")
	remote.runOn(t, "east")
	relay, kubeconfig := m.east.Relay(t)
	relay.Cut()
	m.join(kubeconfig)
	m.start("--remoteClusterWait=1s")
	m.awaitEast("degraded")
	call := local.from(m.client("west"))
	local.runOn(t, "west-2")
	awaitBackends(t, call, "west-2")

	load := harness.StartLoad(t, call)
	relay.Restore()
	awaitBackends(t, call, "east", "west-2")
	m.awaitEast("healthy")

	relay.Cut()
	m.awaitEast("degraded")
	local.runOn(t, "west-3")
	awaitBackends(t, call, "east", "west-3")
	load.StopWithoutLoss(t)
}

func TestWhatIsSharedBetweenClusters(t *testing.T) {
	m := newMesh(t)
	m.join(m.east.Kubeconfig)
	m.start()
	west, east := m.client("west"), m.client("east")

	t.Run("ports are united by number", func(t *testing.T) {
		local, remote := m.service(m.west, m.namespace, "ports", 8080), m.service(m.east, m.namespace, "ports", 8090)
		local.runOn(t, "west")
		remote.runOn(t, "east")
		remote.vip = local.vip
		awaitBackends(t, remote.from(west), "east")
		awaitBackends(t, local.from(west), "west")
	})
	t.Run("a clash goes to the local cluster and is reported", func(t *testing.T) {
		local := m.service(m.west, m.namespace, "clash", 80)
		local.runOn(t, "west")
		m.east.Apply(t, m.namespace, "{apiVersion: v1, kind: Service, metadata: {name: clash}, spec: {ports: [{name: tcp, port: 80}]}}")
		m.discovery.AwaitLog(t, `clash\.`+m.namespace+`.*port-clash|port-clash.*clash\.`+m.namespace)
		if reply := harness.AwaitBackend(t, "west", local.from(west)); reply.Header.Get("X-Forwarded-Proto") == "" {
			t.Error("the port is not proxied as HTTP")
		}
	})
	t.Run("an address that both clusters gave out means the client's own", func(t *testing.T) {
		local := m.service(m.west, m.namespace, "near", 80)
		remote := service{m.east, m.namespace, "another", 80, local.vip}
		remote.create(t)
		local.runOn(t, "west")
		remote.runOn(t, "east")
		awaitBackends(t, remote.from(west), "east")
		awaitBackends(t, local.from(east), "west")
		byAddress := echo.Request{Address: harness.HostPort(local.vip, 80)}
		awaitBackends(t, west.Call(byAddress), "west")
		awaitBackends(t, east.Call(byAddress), "east")
	})
	t.Run("kube-system is cluster-local", func(t *testing.T) {
		name := strings.Replace(m.namespace, "test", "dns", 1)
		local, remote := m.service(m.west, "kube-system", name, 80), m.service(m.east, "kube-system", name, 80)
		local.runOn(t, "west")
		remote.runOn(t, "east")
		awaitBackends(t, remote.from(east), "east")
		awaitBackends(t, local.from(west), "west")
	})
	t.Run("a remote's WorkloadEntries count and its ServiceEntries do not", func(t *testing.T) {
		machine := harness.StartBackend(t, harness.BackendOptions{Name: "machine", Address: harness.HostPort(harness.NewIP(t), 80)})
		m.east.Apply(t, m.namespace, fmt.Sprintf(`
{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: far}, spec: {hosts: [far.test], ports: [{name: http, number: 80}]}}
---
{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, metadata: {name: machine}, spec: {address: %s, labels: {app: machines}}}`, machine.Address.Addr()))
		awaitBackends(t, m.service(m.east, m.namespace, "machines", 80).from(west), "machine")
		if strings.Contains(west.ConfigDump(t), "far.test") {
			t.Error("the remote cluster's ServiceEntry is served")
		}
	})
}
