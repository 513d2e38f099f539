package ambient_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
)

const gateway = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: door}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: door}
spec:
  selector: {matchLabels: {app: door}}
  template:
    metadata: {labels: {app: door}, annotations: {inject.istio.io/templates: gateway}}
    spec: {serviceAccountName: door, terminationGracePeriodSeconds: 1, containers: [{name: istio-proxy, image: auto}]}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: door}
spec: {selector: {app: door}, servers: [{port: {number: 8080, name: http, protocol: HTTP}, hosts: ["*"]}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: door}
spec: {gateways: [door], hosts: ["*"], http: [{route: [{destination: {host: %s}}]}]}`

func identityOf(pod *corev1.Pod) string {
	return "spiffe://cluster.local/ns/" + pod.Namespace + "/sa/" + pod.Spec.ServiceAccountName
}

func hostOf(pod *corev1.Pod) string { return pod.Name + "." + pod.Namespace + ".svc.cluster.local" }

// meetSidecars takes three pods of a STRICT ambient namespace. Only client may call server.
func (m *mesh) meetSidecars(client, other, server *corev1.Pod) {
	t := m.t
	m.Load(t, node.ProgramImage(t, release.EnvoyImage, "envoy", harness.Program(t, "envoy")))
	sidecars := m.Namespace(t)
	m.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+sidecars+", labels: {istio-injection: enabled}}}")
	m.Apply(t, sidecars, strict)
	m.deploy(sidecars, "classic", "")
	m.Apply(t, sidecars, fmt.Sprintf(gateway, hostOf(client)))
	classic, door := m.await(sidecars, "classic"), m.await(sidecars, "door")
	call := func(from, to *corev1.Pod) echo.Call {
		return m.CallFrom(from, echo.Request{Address: hostOf(to) + ":80"})
	}

	// To an ambient pod, whose ztunnel says who called.
	m.Apply(t, sidecars, `{apiVersion: networking.istio.io/v1, kind: DestinationRule, metadata: {name: client},
  spec: {host: `+hostOf(client)+`, trafficPolicy: {connectionPool: {http: {idleTimeout: 1s}}}}}`) // ztunnel logs a connection when it ends
	harness.AwaitBackend(t, "client", call(classic, client))
	harness.AwaitBackend(t, "client", echo.Request{Address: door.Status.PodIP + ":8080"}.Do)
	for _, caller := range []*corev1.Pod{classic, door} {
		m.awaitAccessLog(`src.identity="`+identityOf(caller)+`"`, "dst.hbone_addr="+client.Status.PodIP+":8080", `direction="inbound"`)
	}
	m.Apply(t, m.ambient, "{apiVersion: v1, kind: Service, metadata: {name: each}, spec: {clusterIP: None, selector: {app: client}, ports: [{name: http, port: 8080}]}}")
	harness.AwaitBackend(t, "client", m.CallFrom(classic, echo.Request{Address: "each." + m.ambient + ":8080"}))
	m.awaitRefusal(classic, hostOf(server)+":80")
	m.awaitProxyLog(classic, "tunnel to "+server.Status.PodIP+":8080 failed", "tunnel_response:401")

	// To a sidecar.
	for _, caller := range []*corev1.Pod{client, other} {
		if got := harness.AwaitBackend(t, "classic", call(caller, classic)).Header.Get("X-Forwarded-Client-Cert"); !strings.HasSuffix(got, "URI="+identityOf(caller)) {
			t.Errorf("the sidecar says that %s is %q", caller.Name, got)
		}
	}
	harness.Eventually(t, "the sidecar's metrics to name the ambient caller", func() error {
		page, err := harness.Get("http://" + classic.Status.PodIP + ":15020/stats/prometheus")
		if err == nil && harness.SumMetric(page, "istio_requests_total", `source_workload_namespace="`+other.Namespace+`"`, `source_principal="`+identityOf(other)+`"`) == 0 {
			return errors.New("it has no such series")
		}
		return err
	})
	m.Apply(t, sidecars, `{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: classic},
  spec: {action: DENY, rules: [{from: [{source: {serviceAccounts: [`+m.ambient+`/other]}}]}]}}`)
	m.awaitRefusal(other, hostOf(classic)+":80")
	for range 10 {
		if _, err := call(other, classic).Once(t.Context()); err == nil || !strings.Contains(err.Error(), fmt.Sprint("status ", http.StatusForbidden)) {
			t.Errorf("the denied caller got %v", err)
		}
		if _, err := call(client, classic).Once(t.Context()); err != nil {
			t.Error(err)
		}
	}
}

// awaitProxyLog waits for a line of a sidecar's that has some texts.
func (m *mesh) awaitProxyLog(pod *corev1.Pod, texts ...string) {
	m.t.Helper()
	harness.Eventually(m.t, fmt.Sprintf("%s to log %q", pod.Name, texts), func() error {
		log := m.Logs(m.t, pod, "istio-proxy")
		for line := range strings.Lines(log) {
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
				return nil
			}
		}
		return errors.New(log)
	})
}
