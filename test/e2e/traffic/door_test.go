package traffic

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

// A door is an Envoy that guards a backend, in a namespace of its own.
type door struct {
	*mesh
	envoy           *harness.Envoy
	name, namespace string
	attachment      string // of a policy that is for it
	http, tcp       string // addresses
}

// startDoors starts a sidecar, an Istio gateway and one of the Gateway API.
func startDoors(t *testing.T, m *mesh) (ofSidecar, ofIstio, ofAPI door) {
	t.Helper()
	pod, inside := harness.NewPod(t), harness.NewIP(t)
	for port, protocol := range map[int]echo.Protocol{httpPort: echo.HTTP, tcpPort: echo.TCP} {
		harness.StartBackend(t, harness.BackendOptions{Name: "app", Protocol: protocol, Address: harness.HostPort(pod.IP, port), Pod: pod})
		harness.StartBackend(t, harness.BackendOptions{Name: "app", Protocol: protocol, Address: harness.HostPort(inside, port)})
	}
	app := func(address fmt.Stringer) []object {
		return []object{
			{kind: "WorkloadEntry", name: "app", spec: fmt.Sprintf("{address: %s, labels: {app: guarded}}", address)},
			{kind: "Service", name: "app", spec: fmt.Sprintf("{selector: {app: guarded}, ports: [{name: http, port: %d}, {name: tcp, port: %d}]}", httpPort, tcpPort)},
		}
	}
	at := func(d door, pod *harness.Pod) door {
		d.mesh, d.http, d.tcp = m, harness.HostPort(pod.IP, httpPort), harness.HostPort(pod.IP, tcpPort)
		return d
	}
	gateway := func(d door, labels string, objects ...object) door {
		m.writeFile(t, d.namespace+"-app", d.namespace, append(app(inside), objects...)...)
		pod := harness.NewPod(t)
		d.envoy = harness.StartEnvoy(t, harness.EnvoyOptions{Pod: pod, Bootstrap: harness.Fairway(t,
			"bootstrap", "envoy", "--router", "--xds="+m.xds, "--name=door", "--namespace="+d.namespace, "--ip="+pod.IP.String(), "--labels="+labels)})
		return at(d, pod)
	}

	ofSidecar = at(door{name: "sidecar", namespace: "shop", attachment: "selector: {matchLabels: {app: guarded}}"}, pod)
	// It does not import the providers' namespace.
	m.writeFile(t, "shop-app", "shop", append(app(pod.IP), sidecarRule(`{egress: [{hosts: ["./*"]}]}`))...)
	ofSidecar.envoy = m.start(t, sidecar.Options{Name: "app", Namespace: "shop", Pod: pod}).Envoy

	toApp := func(port int) string {
		return fmt.Sprintf("route: [{destination: {host: app, port: {number: %d}}}]", port)
	}
	lane := func(name, match string) string {
		return fmt.Sprintf("{match: [{uri: {prefix: /lanes}, %s}], headers: {request: {set: {x-lane: %s}}}, %s}", match, name, toApp(httpPort))
	}
	ofIstio = gateway(door{name: "Istio gateway", namespace: "edge", attachment: "selector: {matchLabels: {app: door}}"}, "app=door",
		object{kind: "Gateway", spec: fmt.Sprintf(`{selector: {app: door}, servers: [
			{port: {number: %d, name: http, protocol: HTTP}, hosts: ["./*"]}, {port: {number: %d, name: tcp, protocol: TCP}, hosts: ["./*"]}]}`, httpPort, tcpPort)},
		virtualService(`{gateways: [edge], hosts: ["*"], tcp: [{`+toApp(tcpPort)+`}], http: [`+
			lane("nested", `headers: {"@request.auth.claims.Realm.roles": {exact: admin}}`)+", "+
			lane("bracketed", `headers: {"@request.auth.claims[https://example.com/tier]": {prefix: go}}`)+", "+
			lane("header", `headers: {x-user: {exact: root}}`)+", "+
			lane("not-banned", `withoutHeaders: {"@request.auth.claims.banned": {}}`)+", "+
			`{match: [{uri: {prefix: /members}, headers: {"@request.auth.claims.sub": {}}}], `+toApp(httpPort)+"}, "+
			`{match: [{uri: {regex: "/([^lm].*)?"}}], `+toApp(httpPort)+"}]}"))

	ofAPI = gateway(
		door{name: "Gateway API", namespace: "front", attachment: "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: door}]"},
		"gateway.networking.k8s.io/gateway-name=door",
		object{whole: "{apiVersion: " + gatewayAPI + ", kind: GatewayClass, metadata: {name: fairway}, spec: {controllerName: fairway.io/gateway-controller}}"},
		object{whole: fmt.Sprintf(`{apiVersion: %s, kind: Gateway, metadata: {name: door, namespace: $NS}, spec: {gatewayClassName: fairway,
			listeners: [{name: http, port: %d, protocol: HTTP}, {name: tcp, port: %d, protocol: TCP}]}}`, gatewayAPI, httpPort, tcpPort)},
		object{kind: "HTTPRoute", spec: fmt.Sprintf("{parentRefs: [{name: door}], rules: [{backendRefs: [{name: app, port: %d}]}]}", httpPort)},
		object{kind: "TCPRoute", spec: fmt.Sprintf("{parentRefs: [{name: door}], rules: [{backendRefs: [{name: app, port: %d}]}]}", tcpPort)})
	return ofSidecar, ofIstio, ofAPI
}

// guard replaces the door's JWT rules and its policies, whose specs are given without an attachment.
// The same objects always exist, because Fairway waits a moment before it believes that a file has lost one.
func (d door) guard(t *testing.T, jwtRules string, policies ...string) {
	t.Helper()
	objects := []object{{kind: "RequestAuthentication", spec: "{" + d.attachment + ", jwtRules: [" + jwtRules + "]}"}}
	for i := range 3 {
		policies = append(policies, "action: DENY, rules: ["+asking(`ports: ["1"]`)+"]")
		objects = append(objects, policy("{"+d.attachment+", "+policies[i]+"}").named(fmt.Sprint("policy-", i)))
	}
	d.write(t, d.namespace, objects...)
}

func (d door) call(r echo.Request) echo.Call {
	r.Address = d.http
	return r.Do
}

// An expectation is the status of a request.
type expectation struct {
	echo.Request
	status int
}

// await waits until all the requests get their statuses.
func (d door) await(t *testing.T, cases map[string]expectation) {
	t.Helper()
	harness.Eventually(t, "the "+d.name+" to answer as expected", func() error {
		var wrong []error
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			_, err := d.call(cases[name].Request).Once(t.Context())
			response, refused := errors.AsType[*echo.StatusError](err)
			if want := cases[name].status; refused && response.Code != want || !refused && (err != nil || want != http.StatusOK) {
				wrong = append(wrong, errors.Join(fmt.Errorf("%s: want status %d", name, want), err))
			}
		}
		return errors.Join(wrong...)
	})
}

// awaitTCP waits until the door's TCP port serves, or does not.
func (d door) awaitTCP(t *testing.T, open bool) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("the %s's TCP port to be open: %t", d.name, open), func() error {
		if _, err := echo.Call(echo.Request{Protocol: echo.TCP, Address: d.tcp}.Do).Once(t.Context()); (err == nil) != open {
			return errors.Join(errors.New("it is not"), err)
		}
		return nil
	})
}

// TestGuardedRequests shows tokens and external authorization on a sidecar and on both kinds of gateway.
func TestGuardedRequests(t *testing.T) {
	harness.RequirePrivateNetwork(t)
	judges := startJudges(t)
	m := startMesh(t, "{outboundTrafficPolicy: {mode: REGISTRY_ONLY}, extensionProviders: ["+judges.providers()+"]}",
		"--jwksAllow="+harness.HostIP.String(), "--jwksRefreshInterval=100ms")
	m.forbidRejections(t)
	m.write(t, "judges", judges.entry())
	ofSidecar, ofIstio, ofAPI := startDoors(t, m)

	for _, d := range []door{ofSidecar, ofIstio, ofAPI} {
		t.Run(d.name, func(t *testing.T) {
			t.Run("tokens", d.testTokens)
			t.Run("rotation", d.testRotation)
			t.Run("providers", d.testProviders)
			t.Run("audit", d.testAudit)
			t.Run("closed", d.testFailsClosed)
		})
	}
	t.Run("locations", ofSidecar.testLocations)
	t.Run("several rules", ofSidecar.testSeveralRules)
	t.Run("kinds of key", ofSidecar.testKindsOfKey)
	t.Run("claims", ofSidecar.testClaims)
	t.Run("fetches", ofSidecar.testFetches)
	t.Run("routes by claims", ofIstio.testRoutesByClaims)
	t.Run("providers and tokens", ofIstio.testProvidersAndTokens)
}
