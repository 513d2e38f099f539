package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
)

// previous is the last release's `fairway`, an optional peer.
const previous = "fairway-previous"

// A setup is a control plane and the way in which its sidecars are run.
type setup struct {
	name, plane string
	lazy        bool
}

var setups = []setup{{"lazy", fairway, true}, {"eager", fairway, false}, {"previous", previous, false}, {"istiod", istiod, false}}

// The Services that can be called are in namespaces of their own, and have each protocol's share.
const (
	calledNamespace = "called" // ten
	timedNamespace  = "timed"
	timedServices   = 50
)

var protocols = map[fleet.Port]echo.Protocol{fleet.HTTP: echo.HTTP, fleet.GRPC: echo.GRPC, fleet.TCP: echo.TCP, fleet.Detected: echo.HTTP}

// BenchmarkLazy measures real Envoys and agents in a large mesh of which they call little. Use -benchtime=1x.
func BenchmarkLazy(b *testing.B) {
	mesh := fleet.StartMeshOf(b, scaled(5000), fleet.Mix...)
	backends := map[echo.Protocol]string{}
	for _, protocol := range []echo.Protocol{echo.HTTP, echo.GRPC, echo.TCP} {
		ip := harness.NewIP(b)
		harness.StartBackend(b, harness.BackendOptions{Name: "backend", Protocol: protocol, Address: harness.HostPort(ip, 8080)})
		backends[protocol] = ip.String()
	}
	addCallable := func(namespace string, count int) (requests []echo.Request) {
		mesh.API.Token(b, namespace, "default") // which makes the namespace
		for i := range count {
			name, port := fmt.Sprint("s", i), fleet.Mix[i%len(fleet.Mix)]
			harness.Must(b, mesh.AddServiceOn(b.Context(), namespace, name, port, backends[protocols[port]]))
			service, err := mesh.API.Client.CoreV1().Services(namespace).Get(b.Context(), name, metav1.GetOptions{})
			harness.Must(b, err)
			requests = append(requests, echo.Request{Protocol: protocols[port], Host: name + "." + namespace, Address: fmt.Sprint(service.Spec.ClusterIP, ":", port.Number)})
		}
		return requests
	}
	called, timed := addCallable(calledNamespace, len(fleet.Mix)), addCallable(timedNamespace, timedServices)
	mesh.API.Apply(b, "narrow", `{apiVersion: networking.istio.io/v1, kind: Sidecar, metadata: {name: default}, spec: {egress: [{hosts: [`+calledNamespace+`/*]}]}}`)

	var r report
	for _, s := range setups {
		b.Run(s.name, func(b *testing.B) {
			t := &trial{B: b, mesh: mesh, record: func(string, float64) {}}
			b.Cleanup(t.tidy)
			t.start(s.plane, false)
			t.record = func(figure string, value float64) { r.add("", figure, s.name, value) }
			l := lazyTrial{t, s}
			l.measureSidecar(called, timed)
			l.measurePlane(scaled(200))
		})
	}
	fmt.Print("\n", lazyTable(r))
}

type lazyTrial struct {
	*trial
	setup setup
}

// A measured is a real sidecar.
type measured struct {
	*sidecar.Sidecar
	envoy int // its process id
}

func (t lazyTrial) startSidecar(namespace string) measured {
	secret, err := t.mesh.API.Client.CoreV1().Secrets(fleet.RootNamespace).Get(t.Context(), "istio-ca-secret", metav1.GetOptions{})
	harness.Must(t, err)
	agent := sidecar.Agent{
		Program: harness.StaticBinary(t, "fairway"), Address: t.tlsAddress, ServerName: "istiod." + fleet.RootNamespace + ".svc",
		RootFile: harness.WriteFile(t, "roots.pem", string(secret.Data["ca-cert.pem"])), Token: t.mesh.API.Token(t, namespace, "default", "istio-ca"),
		Patience: 10 * time.Minute,
	}
	if t.setup.plane == previous {
		agent.Program = harness.Peer(t, previous)
	}
	args := []string{"--concurrency=2", "--serviceAccount=default", "--clusterID=Kubernetes"}
	if t.setup.lazy {
		args = append(args, "--lazy")
	}
	s := sidecar.StartWithAgent(t, sidecar.Options{Name: "client", Namespace: namespace, Args: args}, agent)
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", s.PID()))
	harness.Must(t, err)
	for _, list := range lists {
		children, _ := os.ReadFile(list) // the thread may have ended
		if envoy, err := strconv.Atoi(strings.TrimSpace(string(children))); err == nil {
			return measured{s, envoy}
		}
	}
	t.Fatal("the agent has no child")
	return measured{}
}

func (t lazyTrial) cpuOfSidecar(s measured) time.Duration { return t.cpuOf(s.PID()) + t.cpuOf(s.envoy) }

// awaitQuiet waits until neither the control plane nor a sidecar has more to do.
func (t lazyTrial) awaitQuiet(s measured) {
	const period = 300 * time.Millisecond
	harness.EventuallyWithin(t, 10*time.Minute, "the sidecar to be idle", func() error {
		before := t.cpu() + t.cpuOfSidecar(s)
		time.Sleep(period)
		if used := t.cpu() + t.cpuOfSidecar(s) - before; used > period/30 {
			return fmt.Errorf("%v of CPU were used in %v", used, period)
		}
		return nil
	})
}

// received returns the bytes that have reached a sidecar's pod, with the headers of TLS, TCP and IP.
func (t lazyTrial) received(s measured) (total float64) {
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/dev", s.PID()))
	harness.Must(t, err)
	for line := range strings.Lines(string(table)) {
		if device, counts, found := strings.Cut(line, ":"); found && strings.TrimSpace(device) != "lo" {
			bytes, err := strconv.ParseFloat(strings.Fields(counts)[0], 64)
			harness.Must(t, err)
			total += bytes
		}
	}
	return total
}

func (t lazyTrial) timeCall(s measured, request echo.Request) time.Duration {
	began := time.Now()
	_, err := s.Call(request).Once(t.Context())
	harness.Must(t, err)
	return time.Since(began)
}

// measureSidecar compares one that sees the whole mesh with one that sees only what both call. Their memory is
// read after some Services have been added, so that it includes what Envoy keeps from rebuilding its routes.
func (t lazyTrial) measureSidecar(called, timed []echo.Request) {
	narrow, wide := t.startSidecar("narrow"), t.startSidecar("wide")
	defer narrow.Kill()
	defer wide.Kill()
	t.record("start_cpu_ms", milliseconds(t.cpuOfSidecar(wide)))
	for _, request := range called {
		t.timeCall(narrow, request)
		t.timeCall(wide, request)
	}

	for i, port := range []fleet.Port{fleet.HTTP, fleet.TCP, fleet.Detected} {
		t.awaitQuiet(wide)
		received, cpu := t.received(wide), t.cpuOfSidecar(wide)
		t.addService(fmt.Sprint("seen-", i), port, fleet.SpareIP(i))
		harness.Eventually(t, "the sidecar to be sent the Service", func() error {
			if t.received(wide) < received+500 {
				return fmt.Errorf("it got %v bytes", t.received(wide)-received)
			}
			return nil
		})
		t.awaitQuiet(wide)
		kind := map[fleet.Port]string{fleet.HTTP: "http", fleet.TCP: "tcp", fleet.Detected: "detected"}[port]
		t.record("new_"+kind+"_sent_kb", (t.received(wide)-received)/1000)
		t.record("new_"+kind+"_sidecar_cpu_ms", milliseconds(t.cpuOfSidecar(wide)-cpu))
	}

	private := func(s measured) (envoy, agent float64) {
		return t.megabytesOf(s.envoy, "RssAnon"), t.megabytesOf(s.PID(), "RssAnon")
	}
	envoy, agent := private(wide)
	leastEnvoy, leastAgent := private(narrow)
	t.record("envoy_private_mb", envoy)
	t.record("agent_private_mb", agent)
	t.record("uncalled_service_kb", (envoy+agent-leastEnvoy-leastAgent)*1024*1.024/float64(t.mesh.Services+timedServices))

	var extra, extraByAddress, work []time.Duration
	for i, request := range timed {
		cpu := t.cpuOfSidecar(wide)
		first := t.timeCall(wide, request)
		work = append(work, t.cpuOfSidecar(wide)-cpu)
		later := []time.Duration{t.timeCall(wide, request), t.timeCall(wide, request), t.timeCall(wide, request)}
		slices.Sort(later)
		extra = append(extra, first-later[1])
		if port := fleet.Mix[i%len(fleet.Mix)]; port == fleet.TCP || port == fleet.Detected {
			extraByAddress = append(extraByAddress, first-later[1])
		}
	}
	t.record("first_call_ms", percentile(extra, 50))
	t.record("first_call_sidecar_cpu_ms", percentile(work, 50))
	t.record("first_tcp_or_detected_call_ms", percentile(extraByAddress, 50))
}

func (t lazyTrial) addService(name string, port fleet.Port, ip string) {
	namespace := fleet.Service(0).Namespace()
	t.undo(1, func(ctx context.Context, _ int) error { return t.mesh.RemoveService(ctx, namespace, name) })
	harness.Must(t, t.mesh.AddServiceOn(t.Context(), namespace, name, port, ip))
}

// measurePlane adds ten Services, of each protocol its share, for simulated sidecars.
func (t lazyTrial) measurePlane(sidecars int) {
	await := t.simulate(sidecars)
	ports := fleet.Mix
	if t.setup.plane == istiod {
		ports = ports[:3] // each takes it many seconds
	}
	t.settle(time.Second)
	cpu := t.cpu()
	for i, port := range ports {
		name, ip := fmt.Sprint("added-", i), fleet.SpareIP(100+i)
		t.addService(name, port, ip)
		await(fleet.Cluster(fleet.Service(0).Namespace(), name, int(port.Number)), ip)
		t.settle(100 * time.Millisecond)
	}
	t.record("service_cpu_ms", milliseconds(t.cpu()-cpu)/float64(len(ports)))
}

// lazyTable returns the figures as Markdown, and whether each target was met.
func lazyTable(r report) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	write := func(cells ...string) { fmt.Fprintf(columns, "| %s\t|\n", strings.Join(cells, "\t| ")) }
	write("Figure", "Lazy", "Not lazy", "Last release", "istiod")
	write("---", "---:", "---:", "---:", "---:")
	for _, row := range r.rows {
		cells := []string{row.figure}
		for _, s := range setups {
			if value, found := row.values[s.name]; found {
				cells = append(cells, rounded(value))
			} else {
				cells = append(cells, "")
			}
		}
		write(cells...)
	}
	_ = columns.Flush() // a Builder cannot fail
	text.WriteString("\n")
	for _, target := range []struct {
		figure   string
		limit    float64
		relative bool // to the last release
	}{
		{"uncalled_service_kb", 25, false}, {"start_cpu_ms", 0.2, true}, {"new_http_sent_kb", 5, false}, {"new_tcp_sent_kb", 5, false},
		{"new_detected_sent_kb", 5, false}, {"service_cpu_ms", 0.25, true}, {"first_call_ms", 15, false},
	} {
		values, claim := r.find("", target.figure).values, target.figure
		value, found := values["lazy"]
		if target.relative {
			value, found, claim = value/values["previous"], found && values["previous"] > 0, claim+" over the last release's"
		}
		if found {
			fmt.Fprintf(&text, "%s  %s: %s, at most %v\n", map[bool]string{true: "holds ", false: "MISSED"}[value <= target.limit], claim, rounded(value), target.limit)
		}
	}
	return text.String()
}
