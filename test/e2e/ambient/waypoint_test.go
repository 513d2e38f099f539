package ambient_test

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
)

const (
	greetingPort = 9001 // the server speaks first

	waypoint = `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: waypoint, labels: {istio.io/waypoint-for: %s}},
  spec: {gatewayClassName: %s, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}}`
	toWaypoint = "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}], "

	withSidecars = "istio-injection: enabled"
	inAmbient    = "istio.io/dataplane-mode: ambient"
	viaWaypoint  = ", istio.io/use-waypoint: waypoint"
)

var withGateways = harness.Shared(func(t testing.TB) *node.Node {
	n := cluster(t)
	n.Load(t, node.ProgramImage(t, release.EnvoyImage, "envoy", harness.Program(t, "envoy")))
	n.InstallGatewayCRDs(t, "standard")
	return n
})

// A site is a STRICT namespace with one application, whose Deployment, Service and account are named app.
type site struct {
	*node.Node
	kind, namespace string
	hasWaypoint     bool
}

func newSite(t *testing.T, kind, labels string) *site {
	harness.Peer(t, "ztunnel")
	n := withGateways(t)
	s := &site{Node: n, kind: kind, namespace: n.Namespace(t)}
	t.Cleanup(func() { n.Delete(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+s.namespace+"}}") })
	s.label(t, labels)
	s.Apply(t, s.namespace, strict)
	s.Apply(t, s.namespace, fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}
---
{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {selector: {app: app}, ports: [{name: http, port: 80, targetPort: 8080}, {name: tcp, port: %[1]d}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  strategy: {rollingUpdate: {maxUnavailable: 0}}
  template:
    metadata: {labels: {app: app}}
    spec:
      serviceAccountName: app
      containers:
      - name: app
        image: %[2]s
        command: [testapp, serve, %[3]s, "http=:8080", "%[4]s=:%[1]d"]
        readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}
        lifecycle: {preStop: {sleep: {seconds: 5}}}`, greetingPort, node.TestImage, s.namespace, echo.ServerFirst))
	return s
}

func (s *site) label(t *testing.T, labels string) {
	s.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+s.namespace+", labels: {"+labels+"}}}")
}

func (s *site) host() string { return "app." + s.namespace + ".svc.cluster.local" }

func (s *site) principal(account string) string {
	return "cluster.local/ns/" + s.namespace + "/sa/" + account
}

func (s *site) pod(t *testing.T) *corev1.Pod { return s.AwaitPod(t, s.namespace, "app=app") }

func (s *site) address(t *testing.T, port int) string {
	service, err := s.Client.CoreV1().Services(s.namespace).Get(t.Context(), "app", metav1.GetOptions{})
	harness.Must(t, err)
	return net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(port))
}

func (s *site) addWaypoint(t *testing.T, takes, class string) {
	s.hasWaypoint = true
	s.Apply(t, s.namespace, fmt.Sprintf(waypoint, takes, class))
	s.Kubectl(t, "wait", "-n", s.namespace, "gateways.gateway.networking.k8s.io/waypoint", "--for=condition=Programmed", "--timeout="+harness.Patience.String())
}

// awaitBinding waits for the reason of the Service's condition, or with "" for it to go.
func (s *site) awaitBinding(t *testing.T, want string) {
	t.Helper()
	harness.Eventually(t, "the Service's status", func() error {
		service, err := s.Client.CoreV1().Services(s.namespace).Get(t.Context(), "app", metav1.GetOptions{})
		if c := cmp.Or(meta.FindStatusCondition(service.Status.Conditions, "istio.io/WaypointBound"), new(metav1.Condition)); err == nil && c.Reason != want {
			return fmt.Errorf("it is %+v, want %q", c, want)
		}
		return err
	})
}

func (s *site) authorize(t *testing.T, name, spec string) {
	s.Apply(t, s.namespace, "{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: "+name+"}, spec: {"+spec+"}}")
}

// guard replaces the one policy that sees the site's callers as themselves.
func (s *site) guard(t *testing.T, spec string) {
	if s.hasWaypoint {
		s.authorize(t, "one", toWaypoint+spec)
	} else {
		s.authorize(t, "one", "selector: {matchLabels: {app: app}}, "+spec)
	}
}

func fromOnly(principal string) string {
	return "rules: [{from: [{source: {principals: [" + principal + "]}}]}]"
}

// A caller reaches the application of any site.
type caller struct {
	kind, principal string
	request         func(to *site) echo.Request
}

func (s *site) caller(t *testing.T) caller {
	network := s.Network(t, s.pod(t))
	return caller{s.kind, s.principal("app"), func(to *site) echo.Request {
		return echo.Request{Host: to.host(), Address: to.address(t, 80), Dial: network.DialContext}
	}}
}

// gateway runs one in the site's namespace, with a route to each of some sites.
func (s *site) gateway(t *testing.T, to ...*site) caller {
	s.Apply(t, s.namespace, fmt.Sprintf(gateway, s.host()))
	for _, other := range to {
		s.Apply(t, s.namespace, fmt.Sprintf(`{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: %s},
  spec: {gateways: [door], hosts: [%s], http: [{route: [{destination: {host: %[2]s, port: {number: 80}}}]}]}}`, other.namespace, other.host()))
	}
	door := s.AwaitPod(t, s.namespace, "app=door")
	return caller{"gateway", s.principal("door"), func(to *site) echo.Request {
		return echo.Request{Host: to.host(), Address: door.Status.PodIP + ":8080"}
	}}
}

func awaitRefusal(t *testing.T, what string, call echo.Call) {
	t.Helper()
	harness.Eventually(t, what+" to be refused", func() error {
		if _, err := call.Once(t.Context()); err == nil {
			return errors.New("it got an answer")
		}
		return nil
	})
}

func shownCaller(reply echo.Reply) string {
	_, principal, _ := strings.Cut(reply.Header.Get("X-Forwarded-Client-Cert"), "URI=spiffe://")
	principal, _, _ = strings.Cut(principal, ",")
	return principal
}

func TestRealZtunnelAndWaypoints(t *testing.T) {
	sidecar, ambient := newSite(t, "sidecar", withSidecars), newSite(t, "ambient", inAmbient)
	behind, sidecarBehind := newSite(t, "ambient behind a waypoint", inAmbient+viaWaypoint), newSite(t, "sidecar behind a waypoint", withSidecars+viaWaypoint)
	servers := []*site{sidecar, ambient, behind, sidecarBehind}
	callers := []caller{sidecar.caller(t), ambient.caller(t), behind.caller(t), sidecar.gateway(t, servers...)}

	behind.awaitBinding(t, "WaypointMissing")
	for _, from := range callers {
		awaitRefusal(t, "a call from "+from.kind+" without the waypoint", from.request(behind).Do)
	}
	behind.addWaypoint(t, "all", "fairway-waypoint")
	sidecarBehind.addWaypoint(t, "service", "istio-waypoint")
	for _, s := range []*site{behind, sidecarBehind} {
		s.awaitBinding(t, "WaypointAccepted")
		s.authorize(t, "only-waypoint", "selector: {matchLabels: {app: app}}, "+fromOnly(s.principal("waypoint")))
	}

	// Every server admits one identity at a time, so a cell passes only if the caller arrives as itself.
	for _, admitted := range callers {
		t.Run("from "+admitted.kind, func(t *testing.T) {
			for _, to := range servers {
				to.guard(t, fromOnly(admitted.principal))
			}
			for _, to := range servers {
				for _, other := range callers {
					if other.kind != admitted.kind {
						awaitRefusal(t, other.kind+" to "+to.kind, other.request(to).Do)
					}
				}
				reply := harness.AwaitBackend(t, to.namespace, admitted.request(to).Do)
				if to != ambient && shownCaller(reply) != admitted.principal && (to != sidecarBehind || shownCaller(reply) != to.principal("waypoint")) {
					t.Errorf("%s is shown %q", to.kind, shownCaller(reply))
				}
				t.Logf("%s to %s: admitted as %s, the others refused", admitted.kind, to.kind, admitted.principal)
			}
		})
	}

	alice, bob := callers[1], callers[2]
	greeting := func(from caller, address string) echo.Call {
		return echo.Request{Protocol: echo.ServerFirst, Address: address, Dial: from.request(behind).Dial}.Do
	}
	requireSilence := func(t *testing.T, denied caller, address string) {
		awaitRefusal(t, denied.kind+" to "+address, greeting(denied, address))
		for range 20 {
			if reply, err := greeting(denied, address).Once(t.Context()); err == nil {
				t.Errorf("%s is denied, and heard %+v", denied.kind, reply)
			}
		}
	}
	for _, to := range []*site{sidecar, behind} { // the others' applications are not shown the caller
		t.Run("interleaved ambient callers keep their identities at "+to.kind, func(t *testing.T) {
			to.guard(t, "rules: [{}]")
			for _, from := range []caller{alice, bob} {
				harness.AwaitBackend(t, to.namespace, from.request(to).Do)
			}
			interleave(t, to, alice, bob, false)
			to.guard(t, "action: DENY, "+fromOnly(alice.principal))
			awaitRefusal(t, "the denied caller", alice.request(to).Do)
			interleave(t, to, alice, bob, true)
		})
	}
	for _, to := range servers {
		t.Run("a DENY holds where "+to.kind+" speaks first", func(t *testing.T) {
			denied, address := callers[:2], to.address(t, greetingPort)
			to.guard(t, "rules: [{}]")
			for _, from := range denied {
				harness.AwaitBackend(t, to.namespace, greeting(from, address))
			}
			to.guard(t, "action: DENY, "+fromOnly(denied[0].principal+", "+denied[1].principal))
			for _, from := range denied {
				requireSilence(t, from, address)
			}
			harness.AwaitBackend(t, to.namespace, greeting(bob, address))
		})
	}
	t.Run("a DENY holds at the pod's address", func(t *testing.T) {
		podIP := behind.pod(t).Status.PodIP
		greeter := net.JoinHostPort(podIP, strconv.Itoa(greetingPort))
		behind.guard(t, "action: DENY, "+fromOnly(alice.principal))
		requireSilence(t, alice, greeter)
		harness.AwaitBackend(t, behind.namespace, greeting(bob, greeter))
		awaitRefusal(t, "a sidecar's call to the pod's IP", greeting(callers[0], greeter))

		behind.guard(t, "rules: [{}]")
		harness.AwaitBackend(t, behind.namespace, greeting(alice, greeter))
		if reply := harness.AwaitBackend(t, behind.namespace, echo.Request{Address: podIP + ":8080", Dial: alice.request(behind).Dial}.Do); shownCaller(reply) != alice.principal {
			t.Errorf("the pod is shown %q", shownCaller(reply))
		}
	})
	t.Run("an egress waypoint serves an entry", func(t *testing.T) {
		external := harness.StartBackend(t, harness.BackendOptions{Name: "external", Address: harness.HostPort(harness.HostIP, 0)})
		behind.Apply(t, behind.namespace, fmt.Sprintf(`{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: api}, spec: {hosts: [api.example.test],
  ports: [{name: http, number: 80, protocol: HTTP, targetPort: %d}], resolution: STATIC, endpoints: [{address: %s}]}}`, external.Address.Port(), harness.HostIP))
		behind.authorize(t, "api", "targetRefs: [{group: networking.istio.io, kind: ServiceEntry, name: api}], action: DENY, rules: [{to: [{operation: {paths: [/admin]}}]}]")
		from := ambient.pod(t)
		harness.AwaitBackend(t, "external", ambient.CallFrom(from, echo.Request{Address: "api.example.test:80"}))
		harness.Eventually(t, "status 403 for /admin", func() error {
			if _, err := ambient.CallFrom(from, echo.Request{Address: "api.example.test:80", Path: "/admin"}).Once(t.Context()); !strings.Contains(fmt.Sprint(err), "status 403") {
				return cmp.Or(err, errors.New("it got an answer"))
			}
			return nil
		})
	})
}

// interleave sends 1,000 requests, by turns from two callers, each of whom claims to be the other.
func interleave(t *testing.T, to *site, first, second caller, firstIsDenied bool) {
	const total, atOnce = 1000, 8
	callers, requests := []caller{first, second}, []echo.Request{first.request(to), second.request(to)}
	var sent, wrong atomic.Int32
	var senders sync.WaitGroup
	for range atOnce {
		senders.Go(func() {
			for n := sent.Add(1); n <= total; n = sent.Add(1) {
				request := requests[n%2]
				request.Header = http.Header{"X-Forwarded-Client-Cert": {"URI=spiffe://" + callers[1-n%2].principal}}
				reply, err := echo.Call(request.Do).Once(t.Context())
				right := err == nil && shownCaller(reply) == callers[n%2].principal
				if status, ok := errors.AsType[*echo.StatusError](err); firstIsDenied && n%2 == 0 {
					right = ok && status.Code == http.StatusForbidden
				}
				if !right && wrong.Add(1) == 1 {
					t.Errorf("a request of %s came as %q, with the error %v", callers[n%2].kind, shownCaller(reply), err)
				}
			}
		})
	}
	senders.Wait()
	if n := wrong.Load(); n > 0 {
		t.Errorf("%d of %d requests went wrong", n, total)
	}
}
