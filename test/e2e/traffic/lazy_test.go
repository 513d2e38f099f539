package traffic

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

// The ports of a twin's backend, besides those of the playground's.
const (
	uploadPort = 8090 // HTTP, from [serveUploads]
	shadowPort = 8091 // HTTP, which counts its requests
)

// A twin is two sidecars of one mesh that differ only in that one is lazy.
type twin struct {
	*mesh
	lazy, eager *sidecar.Sidecar
	agentDir    string // the lazy one's
	backend     netip.Addr
	mirrored    atomic.Int32
	revision    int
}

const twinNamespace = "twins"

// TestLazySidecar runs the same way whatever LAZY_SIDECARS says.
func TestLazySidecar(t *testing.T) {
	w := &twin{mesh: startMeshOn(t, sharedCluster(t), closedMesh), backend: harness.NewIP(t)}
	for port, protocol := range map[int]echo.Protocol{httpPort: echo.HTTP, grpcPort: echo.GRPC, tcpPort: echo.TCP, tlsPort: echo.TLS, greeterPort: echo.ServerFirst} {
		harness.StartBackend(t, harness.BackendOptions{Name: "backend", Protocol: protocol, Address: harness.HostPort(w.backend, port)})
	}
	w.serveHTTP(t, uploadPort, serveUploads)
	w.serveHTTP(t, shadowPort, func(http.ResponseWriter, *http.Request) { w.mirrored.Add(1) })
	go serveDigests(w.listen(t, digestPort))
	// With little time to drain, a connection ends soon after a change concerns it.
	w.agentDir = harness.SocketDir(t)
	w.lazy = w.startWithAgent(t, sidecar.Options{Name: "lazy", Namespace: twinNamespace, Args: []string{"--lazy", "--listenerDrain=1s", "--labels=app=twin", "--dir=" + w.agentDir}})
	w.eager = w.startWithAgent(t, sidecar.Options{Name: "eager", Namespace: twinNamespace, Args: []string{"--labels=app=twin"}})

	t.Run("a first call fares as with everything loaded", w.testFirstCalls)
	t.Run("junk names load nothing", w.testJunk)
	t.Run("a large streaming first request arrives whole", w.testUploads)
	t.Run("a Service that is made again is reached again", w.testRecreation)
	t.Run("a first connection outlasts other changes", w.testFirstConnection)
	t.Run("Envoy loses nothing when it reconnects to the agent", w.testReconnection)
	t.Run("first calls work over IPv6", w.testIPv6)
	t.Run("what it has loaded is shown, and offered as a Sidecar", w.testInspection)
	t.Run("first calls need no control plane", w.testOutage)
	t.Run("the address of a deleted Service is an unknown one", w.testDeletion)
}

func (w *twin) listen(t *testing.T, port int) net.Listener {
	listener, err := net.Listen("tcp", harness.HostPort(w.backend, port))
	harness.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (w *twin) serveHTTP(t *testing.T, port int, handler http.HandlerFunc) {
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	listener := w.listen(t, port)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

// A target is a Service with one port, which leads to a port of the backend.
type target struct {
	name, portName string
	port, backend  int
	ip             netip.Addr
}

func newTarget(name, portName string, port, backend int) target {
	_, ip := newPlace()
	return target{name, portName, port, backend, ip}
}

func (s target) host() string { return s.name + "." + twinNamespace + ".svc.cluster.local" }

func (s target) request(from *sidecar.Sidecar, protocol echo.Protocol) echo.Request {
	return echo.Request{Protocol: protocol, Address: harness.HostPort(s.ip, s.port), Host: s.host(), Dial: from.Pod.DialContext}
}

func (w *twin) objectsOf(targets ...target) (objects []object) {
	for _, s := range targets {
		objects = append(objects,
			object{kind: "Service", name: s.name, spec: fmt.Sprintf("{clusterIP: '%s', ports: [{name: %s, port: %d}]}", s.ip, s.portName, s.port)},
			object{whole: fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, ports: [{name: %s, port: %d}],
				endpoints: [{addresses: [%s]}], metadata: {namespace: $NS, name: %[4]s, labels: {kubernetes.io/service-name: %[4]s}}}`, s.portName, s.backend, w.backend, s.name)})
	}
	return objects
}

// apply replaces a file's objects, and waits until both sidecars have them without calling any. A new listener
// comes with or after every other listener, and its routes with or after all other routes.
func (w *twin) apply(t *testing.T, file string, objects ...object) {
	t.Helper()
	w.revision++
	port, host := 21000+w.revision, file+".example"
	w.writeFile(t, file, twinNamespace, append(objects,
		serviceEntry(fmt.Sprintf(`{hosts: [%s], ports: [{number: %d, name: http, protocol: HTTP}], resolution: STATIC}`, host, port)).named(host),
		virtualService(fmt.Sprintf(`{hosts: [%s], http: [{directResponse: {status: 200, body: {string: '{"Name": "marker"}'}}}]}`, host)).named(host),
	)...)
	for _, s := range []*sidecar.Sidecar{w.lazy, w.eager} {
		harness.AwaitBackend(t, "marker", s.Call(echo.Request{Address: harness.HostPort(harness.HostIP, port), Host: host}))
	}
}

// heldBy reports whether a sidecar's Envoy has a cluster or a listener of a Service.
func (s target) heldBy(t *testing.T, envoy *sidecar.Sidecar) bool {
	t.Helper()
	clusters, err := envoy.Get("/clusters")
	harness.Must(t, err)
	listeners, err := envoy.Get("/listeners")
	harness.Must(t, err)
	return strings.Contains(clusters, "|"+s.host()+"::") || strings.Contains(listeners, fmt.Sprint("\n", s.ip, "_", s.port, "::"))
}

// requireNoWaitInVain checks that no call has waited out the 15 s for a cluster that does not exist. Envoy counts
// that only for connections.
func (w *twin) requireNoWaitInVain(t *testing.T) {
	t.Helper()
	equal(t, "connections that waited in vain", w.lazy.Stat(t, `on_demand_cluster_timeout$`), 0)
	harness.Eventually(t, "every request without a cluster to have failed at once", func() error {
		page, err := w.lazy.Pod.Get(w.lazy.Status + "/stats/prometheus")
		all := harness.SumMetric(page, "istio_requests_total", `response_flags="NC"`)
		if prompt := harness.SumMetric(page, "istio_request_duration_milliseconds_bucket", `response_flags="NC"`, `le="10000"`); prompt != all || all == 0 {
			return errors.Join(err, fmt.Errorf("%v of %v did", prompt, all))
		}
		return nil
	})
}

func outcome(t *testing.T, call echo.Call) string {
	got, err := call.Once(t.Context())
	if response, ok := errors.AsType[*echo.StatusError](err); ok {
		return fmt.Sprint(response.Code)
	} else if err != nil {
		return "closed"
	}
	return got.Name
}

func (w *twin) testFirstCalls(t *testing.T) {
	const elsewhere, nowhere = "{host: elsewhere}", "{host: elsewhere, subset: gone}"
	split := func(a, b string) string {
		return "[{route: [{destination: " + a + ", weight: 1}, {destination: " + b + ", weight: 1}]}]"
	}
	cases := []struct {
		target
		protocol   echo.Protocol
		rule, want string
		eager      bool // Envoy has its listener or cluster from the start
	}{
		{target: newTarget("http", "http", httpPort, httpPort)},
		{target: newTarget("grpc", "grpc", grpcPort, grpcPort), protocol: echo.GRPC},
		{target: newTarget("tcp", "tcp", tcpPort, tcpPort), protocol: echo.TCP},
		{target: newTarget("tls", "tls", tlsPort, tlsPort), protocol: echo.TLS},
		{target: newTarget("greeter", "tcp", greeterPort, greeterPort), protocol: echo.ServerFirst},
		{target: newTarget("greeter-on-http", "tcp", httpPort, greeterPort), protocol: echo.ServerFirst, eager: true},
		{target: newTarget("detected-http", "web", autoPort, httpPort)},
		{target: newTarget("detected-grpc", "web", autoPort, grpcPort), protocol: echo.GRPC},
		{target: newTarget("detected-tcp", "web", autoPort, tcpPort), protocol: echo.TCP},
		{target: newTarget("detected-on-http", "web", httpPort, httpPort)},
		{target: newTarget("detected-tls-on-http", "web", httpPort, tlsPort), protocol: echo.TLS},
		{target: newTarget("aborted", "http", httpPort, httpPort), want: "418",
			rule: "http: [{fault: {abort: {httpStatus: 418, percentage: {value: 100}}}, route: [{destination: {host: aborted}}]}]"},
		{target: newTarget("mirrored", "http", httpPort, httpPort), rule: "http: [{mirror: {host: shadow}, route: [{destination: {host: mirrored}}]}]"},
		{target: newTarget("unmatched", "http", httpPort, httpPort), want: "404",
			rule: "http: [{match: [{uri: {exact: /other}}], route: [{destination: {host: unmatched}}]}]"},
		{target: newTarget("rerouted", "http", httpPort, tcpPort), rule: "http: [{route: [{destination: " + elsewhere + "}]}]"},
		{target: newTarget("missing", "http", httpPort, httpPort), want: "503", rule: "http: [{route: [{destination: " + nowhere + "}]}]"},
		{target: newTarget("missing-share", "http", httpPort, httpPort), want: "503", rule: "http: " + split(nowhere, "{host: elsewhere, subset: lost}")},
		{target: newTarget("missing-tcp", "tcp", tcpPort, tcpPort), protocol: echo.TCP, want: "closed", rule: "tcp: [{route: [{destination: " + nowhere + "}]}]"},
		{target: newTarget("by-name", "tls", tlsPort, tcpPort), protocol: echo.TLS,
			rule: "tls: [{match: [{sniHosts: [by-name.$NS.svc.cluster.local]}], route: [{destination: {host: secure}}]}]"},
	}
	objects := w.objectsOf(newTarget("elsewhere", "http", httpPort, httpPort), newTarget("shadow", "http", httpPort, shadowPort), newTarget("secure", "tls", tlsPort, tlsPort))
	for _, c := range cases {
		if objects = append(objects, w.objectsOf(c.target)...); c.rule != "" {
			objects = append(objects, virtualService("{hosts: ["+c.name+"], "+c.rule+"}").named(c.name))
		}
	}
	w.apply(t, "first", objects...)

	for _, c := range cases {
		equal(t, c.name+" is loaded before its first call", c.heldBy(t, w.lazy), c.eager)
		if c.want == "" {
			c.want = "backend"
		}
		for _, from := range []*sidecar.Sidecar{w.lazy, w.eager, w.lazy, w.eager} {
			equal(t, c.name+" from the "+from.Name+" sidecar", outcome(t, c.request(from, c.protocol).Do), c.want)
		}
	}
	harness.Eventually(t, "every mirrored request, and equal metrics", func() error {
		if got := w.mirrored.Load(); got != 4 {
			return fmt.Errorf("%d of 4 requests were mirrored", got)
		}
		lazy, eager := standardCounts(t, w.lazy), standardCounts(t, w.eager)
		if diff := cmp.Diff(eager, lazy); diff != "" || len(lazy) < len(cases) {
			return fmt.Errorf("of %d series (-eager +lazy):\n%s", len(lazy), diff)
		}
		return nil
	})
}

var (
	countLine = regexp.MustCompile(`(?m)^istio_(requests|tcp_connections_opened|tcp_connections_closed)_total\{.*`)
	ownName   = regexp.MustCompile(`source_workload="\w+"`)
	// The sidecars ask for a marker until it is there.
	markerLine = regexp.MustCompile(`destination_service="unknown".*(response_code="(200|502)"|request_protocol="tcp".*)|destination_service_name="BlackHoleCluster"`)
)

func standardCounts(t *testing.T, s *sidecar.Sidecar) []string {
	page, err := s.Pod.Get(s.Status + "/stats/prometheus")
	harness.Must(t, err)
	return slices.DeleteFunc(countLine.FindAllString(ownName.ReplaceAllString(page, ""), -1), markerLine.MatchString)
}

func (w *twin) testJunk(t *testing.T) {
	known := newTarget("known", "http", httpPort, httpPort)
	w.apply(t, "junk", w.objectsOf(known)...)
	const updates = `^(cluster_manager\.(cluster_added|cds\.update_attempt)|listener_manager\.listener_added|http\..*\.rds\..*\.config_reload|tcp\..*\.on_demand_cluster_attempt)$`
	before := w.lazy.Stat(t, updates)
	for i := range 100 {
		junk := known.request(w.lazy, echo.HTTP)
		junk.Host = fmt.Sprint("junk-", i, ".", twinNamespace, ".svc.cluster.local")
		answers(t, junk.Do, http.StatusBadGateway)
		fails(t, w.lazy.Call(echo.Request{Protocol: echo.TCP, Address: fmt.Sprint("10.97.0.", i, ":", tcpPort)}))
	}
	equal(t, "Envoy's updates and questions", w.lazy.Stat(t, updates), before)
}

// serveUploads answers with the digest of a request's body.
func serveUploads(w http.ResponseWriter, r *http.Request) {
	digest := sha256.New()
	_, _ = io.Copy(digest, r.Body) // a short body has another digest
	fmt.Fprintf(w, "%x", digest.Sum(nil))
}

func (w *twin) testUploads(t *testing.T) {
	body := make([]byte, 20<<20)
	_, _ = rand.Read(body)
	want := fmt.Sprintf("%x", sha256.Sum256(body))
	cases := map[target]bool{ // whether it is HTTP/2
		newTarget("upload-1", "http", uploadPort, uploadPort): false, newTarget("upload-2", "http2", uploadPort, uploadPort): true,
		newTarget("upload-detected-1", "web", uploadPort, uploadPort): false, newTarget("upload-detected-2", "web", autoPort, uploadPort): true,
	}
	raw := newTarget("upload-tcp", "tcp", digestPort, digestPort)
	objects := w.objectsOf(raw)
	for s := range cases {
		objects = append(objects, w.objectsOf(s)...)
	}
	w.apply(t, "uploads", objects...)

	post := func(s target, http2 bool) string {
		transport := &http.Transport{Protocols: new(http.Protocols), DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return w.lazy.Pod.DialContext(ctx, network, harness.HostPort(s.ip, s.port))
		}}
		transport.Protocols.SetHTTP1(!http2)
		transport.Protocols.SetUnencryptedHTTP2(http2)
		defer transport.CloseIdleConnections()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.host(), io.MultiReader(bytes.NewReader(body))) // of no known length
		harness.Must(t, err)
		response, err := transport.RoundTrip(request)
		harness.Must(t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		harness.Must(t, err)
		return string(answer)
	}
	for s, http2 := range cases {
		equal(t, s.name+" is loaded before its first call", s.heldBy(t, w.lazy), false)
		equal(t, "the digest from "+s.name, post(s, http2), want)
	}

	conn := connect(t, w.lazy.Pod, raw.ip, raw.port)
	_, err := conn.Write(body)
	harness.Must(t, errors.Join(err, conn.CloseWrite()))
	answer, err := io.ReadAll(conn)
	harness.Must(t, err)
	equal(t, "the bytes that arrived over TCP", string(answer), fmt.Sprint(len(body)))
}

// ofEachKind returns a Service that is routed by name, one with a listener, and one with both.
func ofEachKind(name string) map[target]echo.Protocol {
	return map[target]echo.Protocol{
		newTarget(name+"-http", "http", httpPort, httpPort):    echo.HTTP,
		newTarget(name+"-tcp", "tcp", tcpPort, tcpPort):        echo.TCP,
		newTarget(name+"-detected", "web", httpPort, httpPort): echo.HTTP,
	}
}

func (w *twin) testRecreation(t *testing.T) {
	targets := ofEachKind("again")
	var objects []object
	var detected target
	for s := range targets {
		if objects = append(objects, w.objectsOf(s)...); s.portName == "web" {
			detected = s
		}
	}
	for range 2 {
		w.apply(t, "again", objects...)
		for s, protocol := range targets {
			reaches(t, s.request(w.lazy, protocol).Do, "backend")
		}
		draining := connect(t, w.lazy.Pod, detected.ip, detected.port)
		equal(t, "a request", send(t, draining, "GET / HTTP/1.1\r\nHost: any"), http.StatusOK)
		w.apply(t, "again")
		for s, protocol := range targets {
			harness.Eventually(t, s.name+" to go", func() error {
				if s.heldBy(t, w.lazy) {
					return errors.New("Envoy has it")
				}
				return nil
			})
			equal(t, "a call to "+s.name, outcome(t, s.request(w.lazy, protocol).Do), outcome(t, s.request(w.eager, protocol).Do))
		}
		// The listener that has gone answers, unless it has closed the connection by now.
		_, _ = io.WriteString(draining, "GET / HTTP/1.1\r\nHost: any\r\n\r\n")
		_, _ = draining.Read(make([]byte, 1))
	}
	w.requireNoWaitInVain(t)
}

func (w *twin) testFirstConnection(t *testing.T) {
	kept := []target{newTarget("kept", "tcp", tcpPort, tcpPort), newTarget("kept-on-http", "web", httpPort, tcpPort), newTarget("kept-later-http", "tcp", 7300, tcpPort)}
	lost := newTarget("lost", "tcp", tcpPort, tcpPort)
	objects := w.objectsOf(append(kept, newTarget("neighbour", "http", httpPort, httpPort))...)
	w.apply(t, "kept", append(objects, w.objectsOf(lost)...)...)
	var conns []net.Conn
	for _, s := range append(kept, lost) {
		conns = append(conns, connect(t, w.lazy.Pod, s.ip, s.port))
		exchange(t, conns[len(conns)-1])
	}

	others := []target{newTarget("new-tcp", "tcp", tcpPort, tcpPort), newTarget("new-detected", "web", httpPort, httpPort), newTarget("new-http", "http", 7300, httpPort)}
	w.apply(t, "kept", append(objects, w.objectsOf(others...)...)...)
	_, _ = io.Copy(io.Discard, conns[len(kept)]) // the change has been drained once the deleted Service's connection ends
	harness.Eventually(t, "the drain to end", func() error {
		if draining := w.lazy.Stat(t, `^listener_manager\.total_.*_draining$`); draining > 0 {
			return fmt.Errorf("%d listeners or chains are draining", draining)
		}
		return nil
	})
	for _, conn := range conns[:len(kept)] {
		exchange(t, conn)
	}
}

func (w *twin) testReconnection(t *testing.T) {
	called, uncalled := ofEachKind("before"), ofEachKind("after")
	objects := w.objectsOf(slices.AppendSeq(slices.Collect(maps.Keys(called)), maps.Keys(uncalled))...)
	w.apply(t, "reconnection", objects...)
	var loads []*harness.Load
	for s, protocol := range called {
		loads = append(loads, harness.StartLoad(t, s.request(w.lazy, protocol).Do))
	}
	const changes = `^(cluster_manager\.cluster|listener_manager\.listener)_(modified|removed)$`
	before := w.lazy.Stat(t, changes)

	// The agent serves one Envoy, so each of these two ends the other's stream.
	other, err := xdstest.Open(t.Context(), "unix://"+filepath.Join(w.agentDir, "cds.sock"), xds.Delta)
	harness.Must(t, err)
	defer other.Close()
	harness.Must(t, other.Send(xdstest.Request{Node: &corev3.Node{Id: "other"}, TypeURL: xds.ListenerType}))
	_, err = other.Recv()
	harness.Must(t, err)
	for s, protocol := range uncalled {
		equal(t, "the first call to "+s.name, outcome(t, s.request(w.lazy, protocol).Do), "backend")
	}
	for err == nil {
		_, err = other.Recv()
	}
	equal(t, "clusters and listeners that were replaced or removed", w.lazy.Stat(t, changes), before)
	w.apply(t, "reconnection", objects...)
	for _, load := range loads {
		load.StopWithoutLoss(t)
	}
}

func (w *twin) testIPv6(t *testing.T) {
	harness.RequireIPv6(t)
	targets, ip := map[target]echo.Protocol{}, netip.MustParseAddr("fd00:96::")
	for s, protocol := range ofEachKind("six") {
		ip = ip.Next()
		s.ip = ip
		targets[s] = protocol
	}
	w.apply(t, "six", w.objectsOf(slices.Collect(maps.Keys(targets))...)...)
	pod := harness.NewPod(t)
	dual := w.startWithAgent(t, sidecar.Options{Name: "dual", Namespace: twinNamespace, Pod: pod, Args: []string{"--lazy", "--ip=" + pod.IPv6.String()}})
	for s, protocol := range targets {
		equal(t, s.name+" is loaded before its first call", s.heldBy(t, dual), false)
		reaches(t, s.request(dual, protocol).Do, "backend")
	}
	equal(t, "connections that were held", dual.Stat(t, `^tcp\.first_connection\.downstream_cx_total$`), 2)
}

func (w *twin) testOutage(t *testing.T) {
	var targets []target
	protocols := map[target]echo.Protocol{}
	for i := 0; len(targets) < 100; i++ {
		for s, protocol := range ofEachKind(fmt.Sprint("outage-", i)) {
			targets, protocols[s] = append(targets, s), protocol
		}
	}
	w.apply(t, "outage", w.objectsOf(targets...)...)
	var loads []*harness.Load
	for _, s := range targets[100:] {
		loads = append(loads, harness.StartLoad(t, s.request(w.lazy, protocols[s]).Do))
	}
	equal(t, "a Service is loaded before its first call", targets[0].heldBy(t, w.lazy), false)

	w.Kill()
	for _, s := range targets[:100] {
		equal(t, "the first call to "+s.name, outcome(t, s.request(w.lazy, protocols[s]).Do), "backend")
	}

	// A change that was made meanwhile reaches what has been loaded.
	moved := slices.IndexFunc(targets, func(s target) bool { return s.portName == "http" })
	targets[moved].backend = uploadPort
	w.Restart(t)
	w.apply(t, "outage", w.objectsOf(targets...)...)
	if _, err := echo.Call(targets[moved].request(w.lazy, echo.HTTP).Do).Once(t.Context()); err == nil {
		t.Error("a request still went to the former endpoint")
	}
	for _, load := range loads {
		load.StopWithoutLoss(t)
	}
}

// Within a minute of its start, a sidecar with as many listeners as the outage left keeps the holding chains of a
// removed one, and gets a new one unasked.
func (w *twin) testDeletion(t *testing.T) {
	// Backends have their addresses, so that a connection which is passed through arrives.
	gone := []target{{"gone-tcp", "tcp", greeterPort, tcpPort, w.backend}, {"gone-detected", "web", httpPort, tcpPort, harness.NewIP(t)}}
	harness.StartBackend(t, harness.BackendOptions{Name: "backend", Address: harness.HostPort(gone[1].ip, httpPort)})
	open := sidecarRule("{outboundTrafficPolicy: {mode: ALLOW_ANY}}").in("open")
	w.apply(t, "deleted", append(w.objectsOf(gone...), open)...)
	pair := &twin{mesh: w.mesh, backend: w.backend, revision: w.revision}
	pair.lazy = w.startWithAgent(t, sidecar.Options{Name: "open", Namespace: "open", Args: []string{"--lazy"}})
	pair.eager = pair.lazy

	late := newTarget("late", "tcp", tcpPort, tcpPort)
	pair.apply(t, "deleted", append(w.objectsOf(late), open)...)
	reaches(t, gone[0].request(pair.lazy, echo.ServerFirst).Do, "backend")
	reaches(t, gone[1].request(pair.lazy, echo.HTTP).Do, "backend")
	reaches(t, late.request(pair.lazy, echo.TCP).Do, "backend")
}
