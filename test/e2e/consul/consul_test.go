// Package consul_test follows a Consul service through a real agent, API server and Envoy.
package consul_test

import (
	"fmt"
	"net/netip"
	"regexp"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

// With this suffix, a Kubernetes Service can claim a Consul service's name.
const (
	suffix = "shop.svc.cluster.local"
	host   = "cart." + suffix
)

// Where Envoy's configuration shows the virtual IPs.
const (
	domainOfCart = `"domains": \[[^\]]*"` + host + `"[^\]]*"(24[4-7]\.[\d.]+)"`
	listenerOfDB = `"(24[4-7]\.[\d.]+)_5432"`
)

const service = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: cart, labels: {kubernetes.io/service-name: cart}}
addressType: IPv4
ports: [{name: http, port: %d}]
endpoints: [{addresses: [%s]}]
---
apiVersion: v1
kind: Service
metadata: {name: cart}
spec: {ports: [{name: http, port: 80}]}
`

func TestConsulService(t *testing.T) {
	harness.RequirePrivateNetwork(t)
	consul := harness.StartConsul(t, harness.ConsulOptions{Durable: true})
	cluster := harness.StartAPIServer(t, harness.APIServerOptions{WithoutIstioCRDs: true})
	setCheck := func(id, status string) { harness.Must(t, consul.Client.Agent().UpdateTTL(id, "", status)) }
	register := func(name, id string, protocol echo.Protocol, port string) {
		backend := startBackend(t, id, protocol)
		harness.Must(t, consul.Client.Agent().ServiceRegister(&api.AgentServiceRegistration{
			Name: name, ID: id, Address: backend.Addr().String(), Port: int(backend.Port()),
			Meta:  map[string]string{"protocol": string(protocol), "service-port": port},
			Check: &api.AgentServiceCheck{CheckID: id, TTL: "1h"},
		}))
		setCheck(id, api.HealthPassing) // unlike an initial status, this outlasts a restart
	}
	startReplica := func(args ...string) (*harness.Discovery, *sidecar.Sidecar) {
		d := harness.StartDiscovery(t, append(args, "--consulAddr="+consul.Address, "--consulSuffix="+suffix,
			"--kubeconfig="+cluster.Kubeconfig, "--namespace=default", "--grpcAddr="+harness.HostPort(harness.HostIP, 0))...)
		return d, sidecar.Start(t, sidecar.Options{XDS: d.Address(t, "grpcAddr"), Name: "client", Namespace: "web", Args: []string{"--dnsCapture"}})
	}
	register("cart", "first", echo.HTTP, "80")
	register("db", "db", echo.TCP, "5432")
	discovery, client := startReplica()

	t.Log("Consul's services take traffic at their virtual IPs")
	dbIP := virtualIP(t, client, listenerOfDB)
	query := echo.Request{Protocol: echo.TCP, Address: dbIP + ":5432"}
	harness.AwaitBackend(t, "db", client.Call(query))
	call := client.Call(echo.Request{Address: virtualIP(t, client, domainOfCart) + ":80", Host: host})
	harness.AwaitBackend(t, "first", call)
	load := harness.StartLoad(t, call)

	t.Log("a second instance joins, and the first leaves while its check fails")
	register("cart", "second", echo.HTTP, "80")
	load.AwaitBackend(t, "second")
	setCheck("first", api.HealthCritical)
	awaitOnly(t, "second", call)
	setCheck("first", api.HealthPassing)
	load.AwaitBackend(t, "first")

	t.Log("a Kubernetes Service takes the name, and gives it back")
	pod := startBackend(t, "pod", echo.HTTP)
	cluster.Apply(t, "shop", fmt.Sprintf(service, pod.Port(), pod.Addr()))
	awaitOnly(t, "pod", call)
	discovery.AwaitLog(t, `msg=conflict hostname=`+host+` winner="Service shop/cart .* loser="ConsulService default/cart `)
	cluster.Delete(t, "shop", "{apiVersion: v1, kind: Service, metadata: {name: cart}}")
	load.AwaitBackend(t, "first")
	load.AwaitBackend(t, "second")

	t.Log("without Consul, the source is degraded and keeps its endpoints")
	consul.Kill()
	awaitState(t, discovery, "degraded")
	load.AwaitBackend(t, "first")
	load.AwaitBackend(t, "second")
	discovery.AwaitReady(t)

	t.Log("a replica that starts meanwhile is ready after a bounded wait")
	replica, other := startReplica("--consulWait=100ms")
	awaitState(t, replica, "degraded")

	t.Log("once Consul is back, changes flow again, and both replicas route the same virtual IP")
	consul.Restart(t)
	consul.AwaitReady(t)
	awaitState(t, discovery, "healthy")
	setCheck("second", api.HealthCritical)
	awaitOnly(t, "first", call)
	t.Logf("%+v", load.StopWithoutLoss(t))
	harness.AwaitBackend(t, "db", other.Call(query))
	if got := virtualIP(t, other, listenerOfDB); got != dbIP {
		t.Errorf("the replicas give db the addresses %s and %s", dbIP, got)
	}
}

func startBackend(t *testing.T, name string, protocol echo.Protocol) netip.AddrPort {
	t.Helper()
	return harness.StartBackend(t, harness.BackendOptions{Name: name, Protocol: protocol, Address: harness.HostPort(harness.NewIP(t), 0)}).Address
}

// virtualIP returns the first group of a pattern in Envoy's configuration.
func virtualIP(t *testing.T, client *sidecar.Sidecar, pattern string) (ip string) {
	t.Helper()
	client.Await(t, "a virtual IP", func() error {
		match := regexp.MustCompile(pattern).FindStringSubmatch(client.ConfigDump(t))
		if match == nil {
			return fmt.Errorf("nothing matches %s", pattern)
		}
		ip = match[1]
		return nil
	})
	return ip
}

// awaitOnly waits until the named backend answers a run of requests that no balancing would give it.
func awaitOnly(t *testing.T, name string, call echo.Call) {
	t.Helper()
	harness.Eventually(t, "replies from "+name+" alone", func() error {
		for range 30 {
			reply, err := call.Once(t.Context())
			if err != nil {
				return harness.Hopeless(err)
			}
			if err := reply.From(name); err != nil {
				return err
			}
		}
		return nil
	})
}

func awaitState(t *testing.T, discovery *harness.Discovery, state string) {
	t.Helper()
	discovery.Await(t, "the source to be "+state, func() error {
		if discovery.Metric(t, "fairway_source_state", `source="consul"`, `state="`+state+`"`) != 1 {
			return fmt.Errorf("it is not %s", state)
		}
		return nil
	})
}
