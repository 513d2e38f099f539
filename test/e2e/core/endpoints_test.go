package core_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestOnlyReadyEndpointsTakeRequests(t *testing.T) {
	m := sharedMesh(t)
	s := newSite(t, "partly-ready", shop, httpPort, tcpPort)
	ready, starting, leaving := startBackend(t, "ready", s.ports...), startBackend(t, "starting", s.ports...), startBackend(t, "leaving", s.ports...)
	m.apply(t, shop, s.service(), s.sliceOf(fmt.Sprintf(`[{addresses: [%s]}, {addresses: [%s], conditions: {ready: false}},
		{addresses: [%s], conditions: {ready: false, serving: true, terminating: true}}]`, ready.ip, starting.ip, leaving.ip)))
	probes := m.probes(s.requests()...)
	reach(t, ready, probes)
	for range 10 {
		stillReach(t, ready, probes)
	}
}

func TestSelectionWorksInBothDirections(t *testing.T) {
	m := sharedMesh(t)
	target := port{"http", 8080, echo.HTTP}
	machine, pod := startBackend(t, "machine", target), startBackend(t, "pod", target)
	service, entry := newSite(t, "machines", shop, httpPort), newSite(t, "pods", shop, httpPort)
	entry.host = "pods.test"
	m.apply(t, shop,
		fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: machines},
			spec: {clusterIP: %s, selector: {app: machine}, ports: [{name: http, port: 80, targetPort: web}]}}`, service.vip),
		istioObject("WorkloadEntry", "machine", fmt.Sprintf("address: %s, labels: {app: machine}, ports: {web: 8080}", machine.ip)),
		serviceEntry("pods", "hosts: [pods.test], resolution: STATIC, workloadSelector: {labels: {app: pod}}, ports: [{name: http, number: 80, protocol: HTTP, targetPort: 8080}]"),
		pod.readyPod("app: pod"))
	reach(t, machine, m.probes(service.requests()...))
	reach(t, pod, m.probes(entry.requests()...))

	m.apply(t, shop, pod.readyPod("app: other"))
	refused(t, 503, m.probes(entry.requests()...))
}

func TestAnEndpointFollowsItsPod(t *testing.T) {
	m := sharedMesh(t)
	s, late := newSite(t, "joined", shop, httpPort), startBackend(t, "late", httpPort)
	probes := m.probes(s.requests()...)
	m.apply(t, shop, s.sliceOfPod(late), s.service())
	m.apply(t, shop, late.readyPod(""))
	reach(t, late, probes)
	m.apply(t, shop, late.readyPod("istio.io/draining: 'true'"))
	refused(t, 503, probes)
	m.apply(t, shop, late.readyPod(""))
	reach(t, late, probes)
}

// grpc-go rejects an assignment that has an address twice.
func TestAnAddressInTwoSlicesIsOneEndpoint(t *testing.T) {
	m := sharedMesh(t)
	s, pod := newSite(t, "twice", shop, grpcPort), startBackend(t, "pod", grpcPort)
	another := func(name, slice string) string { return strings.Replace(slice, "{name: twice", "{name: "+name, 1) }
	m.apply(t, shop, another("a-stuck", s.sliceOf(fmt.Sprintf("[{addresses: [%s], conditions: {ready: false, terminating: true}}]", pod.ip))),
		another("moving", s.slice(pod)), s.slice(pod), s.service())
	probes := append(m.probes(s.requests()...), m.grpcProbes(t, s.host)...)
	reach(t, pod, probes)

	steady := startLoads(t, probes)
	next := startBackend(t, "next", grpcPort)
	m.apply(t, shop, s.slice(next)) // the pod is still in another slice
	steady.reach(t, next)
	steady.reach(t, pod)
	steady.stopWithoutLoss(t)
}
