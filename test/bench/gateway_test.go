package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
)

const (
	edgeNamespace = "edge"
	edgePort      = 8000
	newRoutes     = 20
)

// This Envoy has no agent, so it never gets ready with the clusters that istiod prepares for mutual TLS.
const plaintextBackends = `{apiVersion: networking.istio.io/v1, kind: DestinationRule, metadata: {name: plaintext},
  spec: {host: "*.svc.cluster.local", trafficPolicy: {tls: {mode: DISABLE}}}}`

// A gatewayAPI is one way to give a gateway its routes.
type gatewayAPI struct {
	scenario string
	gateway  func(class string) string
	route    string // a format for the route's number
	labels   string // of the gateway's pod
}

var gatewayAPIs = []gatewayAPI{{
	scenario: "virtualservice",
	gateway: func(string) string {
		return fmt.Sprintf(`{apiVersion: networking.istio.io/v1, kind: Gateway, metadata: {name: door},
  spec: {selector: {istio: door}, servers: [{port: {number: %d, name: http, protocol: HTTP}, hosts: ["*"]}]}}`, edgePort)
	},
	route: `{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: r%[1]d},
  spec: {gateways: [door], hosts: [h%[1]d.example.com], http: [{route: [{destination: {host: s%[1]d}}]}]}}`,
	labels: "istio: door",
}, {
	scenario: "httproute",
	gateway: func(class string) string {
		return fmt.Sprintf(`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: door},
  spec: {gatewayClassName: %s, listeners: [{name: http, port: %d, protocol: HTTP}]}}`, class, edgePort)
	},
	route: `{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: r%[1]d},
  spec: {parentRefs: [{name: door}], hostnames: [h%[1]d.example.com], rules: [{backendRefs: [{name: s%[1]d, port: 80}]}]}}`,
	labels: "gateway.networking.k8s.io/gateway-name: door",
}}

// runGateways gives one real Envoy many routes, each with its own host and Service, and adds some more.
func runGateways(b *testing.B, r *report, routes int) {
	for _, api := range gatewayAPIs {
		// Each has its own API server, so that neither pays for the other's routes.
		b.Run(api.scenario, func(b *testing.B) {
			s := newSite(b, r, 1)
			s.mesh.API.InstallGatewayCRDs(b, "standard")
			harness.StartBackend(b, harness.BackendOptions{Name: "backend", Address: harness.HostPort(harness.HostIP, 8080)})
			s.mesh.API.Apply(b, edgeNamespace, api.pod())
			s.mesh.API.Apply(b, edgeNamespace, plaintextBackends)
			fleet.InParallel(b, routes+newRoutes, func(i int) error {
				return s.mesh.AddService(b.Context(), edgeNamespace, fmt.Sprint("s", i), harness.HostIP.String())
			})
			fleet.InParallel(b, routes, func(i int) error { return s.mesh.API.TryApply(b.Context(), edgeNamespace, fmt.Sprintf(api.route, i)) })
			s.runPlanes(b, api.scenario, func(t *trial) { t.addRoutes(api, routes) })
		})
	}
}

// pod returns the gateway's pod, and the Service by which istiod finds a Gateway API Gateway's pods.
func (a gatewayAPI) pod() string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: door, labels: {%[1]s}}
spec: {containers: [{name: istio-proxy, image: proxy}]}
status: {phase: Running, podIP: %[2]s, podIPs: [{ip: %[2]s}], conditions: [{type: Ready, status: "True"}]}
---
{apiVersion: v1, kind: Service, metadata: {name: door-istio}, spec: {selector: {%[1]s}, ports: [{name: http, port: %[3]d}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: door-istio, labels: {kubernetes.io/service-name: door-istio}}, addressType: IPv4,
  ports: [{name: http, port: %[3]d}], endpoints: [{addresses: [%[2]s], targetRef: {kind: Pod, namespace: %[4]s, name: door}}]}`,
		a.labels, harness.HostIP, edgePort, edgeNamespace)
}

func (t *trial) addRoutes(api gatewayAPI, first int) {
	class := map[string]string{fairway: "fairway", istiod: "istio"}[t.name]
	t.mesh.API.Apply(t, edgeNamespace, api.gateway(class))
	t.leftovers = append(t.leftovers, func() {
		t.mesh.API.Delete(t, edgeNamespace, api.gateway(class))
		for i := range newRoutes {
			t.mesh.API.Delete(t, edgeNamespace, fmt.Sprintf(api.route, first+i))
		}
	})
	harness.StartEnvoy(t, harness.EnvoyOptions{Bootstrap: harness.Fairway(t, "bootstrap", "envoy", "--router", "--xds="+t.address,
		"--name=door", "--namespace="+edgeNamespace, "--ip="+harness.HostIP.String(), "--labels="+strings.Replace(api.labels, ": ", "=", 1))})
	harness.AwaitBackend(t, "backend", routeCall(first-1))
	t.awaitIdle()

	latencies, failures, cpu := make([]time.Duration, newRoutes), 0, t.cpu()
	for step := range latencies {
		began := time.Now()
		t.mesh.API.Apply(t, edgeNamespace, fmt.Sprintf(api.route, first+step))
		failures += t.awaitRoute(first + step)
		latencies[step] = time.Since(began)
		t.settle(100 * time.Millisecond)
	}
	t.awaitIdle()
	t.record("route_cpu_ms", milliseconds(t.cpu()-cpu)/newRoutes)
	t.record("route_ms", percentile(latencies, 50))
	t.record(routeErrors, float64(failures))
}

// awaitIdle waits until the control plane has used next to no processor time for a while, and has
// given no route a status: behind a slow API server, that work alone looks like idleness.
func (t *trial) awaitIdle() {
	const period = 3 * time.Second
	harness.EventuallyWithin(t, 15*time.Minute, "the control plane to be idle", func() error {
		entries, before := t.statusEntries(), t.cpu()
		time.Sleep(period)
		if used := t.cpu() - before; used > period/100 {
			return fmt.Errorf("it used %v in %v", used, period)
		}
		if now := t.statusEntries(); now != entries {
			return fmt.Errorf("the routes' status entries went from %d to %d", entries, now)
		}
		return nil
	})
}

func (t *trial) statusEntries() int {
	routes, err := t.mesh.API.Client.Discovery().RESTClient().Get().AbsPath("/apis/gateway.networking.k8s.io/v1/httproutes").DoRaw(t.Context())
	harness.Must(t, err)
	return bytes.Count(routes, []byte(`"controllerName":`))
}

func routeCall(route int) echo.Call {
	return echo.Request{Address: harness.HostPort(harness.HostIP, edgePort), Host: fmt.Sprintf("h%d.example.com", route)}.Do
}

// awaitRoute asks for a route's host until it answers 200, and counts the answers that were neither that nor 404.
func (t *trial) awaitRoute(route int) (failures int) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for {
		_, err := routeCall(route).Once(ctx)
		if err == nil {
			return failures
		}
		if ctx.Err() != nil {
			t.Fatalf("route %d: %v", route, err)
		}
		if status, ok := errors.AsType[*echo.StatusError](err); !ok || status.Code != http.StatusNotFound {
			failures++
		}
		time.Sleep(2 * time.Millisecond)
	}
}
