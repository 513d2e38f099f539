package mtls

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

var (
	explainSeed   = flag.Uint64("seed", 1, "of the meshes and requests that explain is compared with Envoy on")
	explainMeshes = flag.Int("meshes", 20, "how many meshes that comparison makes")
)

const requestsPerMesh = 50

// A testbed is the pods that stay while one generated mesh follows another.
type testbed struct {
	*mesh
	file    string
	pods    map[string]*workload
	issuer  issuer
	backend testpki.Pair
	edge    testpki.Pair // a gateway's certificate
}

func startTestbed(t *testing.T) *testbed {
	harness.RequirePrivateNetwork(t)
	// A pod that needs a tunnel changes the clusters of every proxy, so no other test shares this cluster.
	api, dir, authority := harness.StartAPIServer(t, harness.APIServerOptions{WithoutIstioCRDs: true}), t.TempDir(), testpki.NewAuthority(t)
	b := &testbed{
		mesh: startMeshOn(t, api, api.Namespace(t), "--configDir="+dir), file: filepath.Join(dir, "mesh.yaml"), pods: map[string]*workload{},
		issuer: newIssuer(t), backend: authority.Issue(backendName), edge: authority.Issue("*.example.com"),
	}
	for _, p := range testPods {
		b.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+p.namespace+"}}")
		b.pods[p.name] = b.newPod(t, p.namespace, p.name)
	}
	harness.ReplaceFile(t, b.file, documents(b.podObjects()...))
	b.awaitFile(t, "alice")
	for _, p := range testPods {
		switch w := b.pods[p.name]; p.proxy {
		case "sidecar":
			sidecar.Redirect(t, w.pod, func(plan *capture.SidecarPlan) {
				if p.name == "v2" {
					plan.Inbound.ExcludedPorts = append(plan.Inbound.ExcludedPorts, uncapturedPorts()...)
				}
			})
			w.launchAgent(t, nil, "--minDrain=0", "--maxDrain=0")
		case "":
		default:
			args := []string{"--minDrain=0", "--maxDrain=0", "--router", fmt.Sprint("--waypoint=", p.proxy == "waypoint")}
			if p.name == "ingress" {
				args = append(args, "--numTrustedProxies=1")
			}
			w.launchAgent(t, nil, args...)
		}
	}
	for _, w := range b.proxies() {
		w.awaitReady(t)
	}
	return b
}

func (b *testbed) proxies() []*workload {
	return slices.DeleteFunc(slices.Collect(maps.Values(b.pods)), func(w *workload) bool { return w.agent == nil })
}

func (b *testbed) ask(t *testing.T, route string, answer any) error {
	return askAt("http://"+b.discovery.Address(t, "monitoringAddr"), route, answer)
}

func askAt(server, route string, answer any) error {
	body, err := harness.Get(server + "/debug/fairway/" + route)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(body), answer)
}

// awaitFile waits until the control plane has read the file that has a pod.
func (b *testbed) awaitFile(t *testing.T, pod string) {
	harness.Eventually(t, "pod "+pod, func() error { return b.ask(t, "explain?name=a:1&from=pod/"+pod, new(struct{})) })
}

// awaitProxies waits until every Envoy has accepted all that it is sent, has nothing left to warm, and serves it.
func (b *testbed) awaitProxies(t *testing.T, gatewayPort int) {
	harness.Eventually(t, "the proxies", func() error {
		var replicas []struct {
			Proxies []struct{ Name, State string }
		}
		if err := b.ask(t, "status", &replicas); err != nil {
			return err
		}
		for _, p := range replicas[0].Proxies {
			if p.State != "synced" {
				return fmt.Errorf("%s is %s", p.Name, p.State)
			}
		}
		for _, w := range b.proxies() {
			if w.counts(t, warming)[warming] > 0 {
				return errors.New(w.name + " is warming")
			}
		}
		return nil
	})
	// Envoy acknowledges an update before its worker has it. The only worker has it once it has served a later connection.
	for _, p := range testPods {
		if port := map[string]int{"sidecar": capture.InboundPort, "router": gatewayPort, "waypoint": capture.TunnelPort}[p.proxy]; port != 0 {
			harness.Eventually(t, "the worker of "+p.name, func() error {
				conn, err := b.pods[p.name].pod.DialContext(t.Context(), "tcp", harness.Loopback(port))
				if err != nil {
					return err
				}
				defer conn.Close()
				harness.Must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
				_ = conn.(*net.TCPConn).CloseWrite() // it may be closed already
				if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
					return err
				}
				return nil
			})
		}
	}
}

// A prediction is one way in which explain says that a request can end.
type prediction struct {
	result
	verdict, reason string
	percent         float64
	pooled          bool // kube-proxy picks it once for a connection that a sidecar keeps
}

type objectRef struct{ Kind, Namespace, Name string }

type explainedHop struct {
	Role  string
	Steps []struct {
		Stage, Field string
		Objects      []objectRef
	}
	Branches []struct {
		Percent   float64
		Transport string
		Endpoints []struct {
			Address  string
			Workload objectRef
		}
		Next    *explainedHop
		Outcome explainedOutcome
	}
}

type explainedOutcome struct {
	Verdict, Reason string
	Status          int
}

// A sidecar closes a connection that lacks the mesh's TLS in the same way, whether it is STRICT or has nothing else for that port.
var lacksMutualTLS = regexp.MustCompile(`demands mutual TLS|only with a certificate of the mesh|nothing for such a connection`)

// closedFor returns what a proxy must count if a request ends so.
func closedFor(role string, o explainedOutcome) count {
	switch {
	case !isClosed(o.Status):
	case role == "server's sidecar" && lacksMutualTLS.MatchString(o.Reason):
		return missingTLS
	case o.Verdict == "denied":
		return refusals
	}
	return ""
}

// predictions lists the ends of a hop's branches, and notes the roles of the hops on the way.
func (h explainedHop) predictions(before prediction, roles map[string]bool) (all []prediction) {
	roles[h.Role] = true
	for _, step := range h.Steps {
		if step.Stage == "route" && strings.Contains(step.Field, "http[") || step.Stage == "route" && len(step.Objects) > 0 && step.Objects[0].Kind == "HTTPRoute" {
			before.rule = step.Objects[0].Name + " " + step.Field
		}
	}
	for _, b := range h.Branches {
		for i := range max(1, len(b.Endpoints)) {
			p := before
			p.percent *= b.Percent / 100 / float64(max(1, len(b.Endpoints)))
			if len(b.Endpoints) > 0 {
				_, port, _ := strings.Cut(b.Endpoints[i].Address, ":")
				p.server = cmp.Or(b.Endpoints[i].Workload.Name, externalPod) + ":" + port
				p.pooled = p.pooled || h.Role == "kube-proxy" && p.transport != ""
				if h.Role != "kube-proxy" || p.transport == "" {
					p.transport = b.Transport
				}
			}
			if b.Next != nil {
				all = append(all, b.Next.predictions(p, roles)...)
				continue
			}
			if p.verdict = b.Outcome.Verdict; p.verdict != "allowed" {
				p.result, p.reason = result{status: b.Outcome.Status, closedFor: closedFor(h.Role, b.Outcome)}, b.Outcome.Reason
			}
			all = append(all, p)
		}
	}
	return all
}

// verdictsOf are those that explain may give with a status. Those of a closed connection are told apart by [closedFor].
var verdictsOf = map[int][]string{
	0: {"allowed", "denied", "fails"}, 503: {"denied", "fails"}, 401: {"denied"}, 403: {"denied"}, 502: {"denied"},
	404: {"fails"}, 421: {"fails"}, 500: {"fails"}, 301: {"answered"}, 302: {"answered"}, directStatus: {"answered"}, faultStatus: {"answered"},
}

// compare makes a request until each likely prediction has come true, and fails at the first result that was not predicted.
// The server that works from the file alone must predict the same as the control plane. It returns what the case has shown.
func (b *testbed) compare(t *testing.T, r testRequest, offline string) (shown map[string]bool, err error) {
	var live, fromFile struct{ Path struct{ Start explainedHop } }
	route := "explain?" + b.question(r).Encode()
	if err := errors.Join(b.ask(t, route, &live), askAt(offline, route, &fromFile)); err != nil {
		return nil, err
	}
	shown = map[string]bool{}
	predictions := live.Path.Start.predictions(prediction{percent: 100}, shown)
	if others := fromFile.Path.Start.predictions(prediction{percent: 100}, shown); !slices.Equal(others, predictions) {
		return nil, fmt.Errorf("the control plane says %+v, and -f says %+v", predictions, others)
	}
	shares, awaited, watched := map[result]float64{}, map[result]bool{}, map[string]bool{}
	var closures map[count]int
	for i := range predictions {
		p := &predictions[i]
		if p.server == externalPod+":" { // to whatever address the name has outside the mesh
			p.server += fmt.Sprint(r.port)
		}
		if !slices.Contains(verdictsOf[p.status], p.verdict) {
			return nil, fmt.Errorf("the verdict is %q with status %d: %s", p.verdict, p.status, p.reason)
		}
		name, _, _ := strings.Cut(p.server, ":")
		shares[p.result], watched[name] = shares[p.result]+p.percent, true
		if p.verdict != "allowed" && isClosed(p.status) && closures == nil {
			closures = b.closures(t, r)
		}
		// A retry may hide an endpoint's failure.
		if shares[p.result] >= 15 && p.status != 503 && !p.pooled {
			awaited[p.result] = true
		}
	}
	const tries = 150 // which miss a share of 15% once in 10^10 times
	for try := 0; try == 0 || len(awaited) > 0; try++ {
		got := b.observe(t, r, watched, closures)
		if shares[got] == 0 || try == tries {
			return nil, fmt.Errorf("got %+v at try %d, and explain says %+v", got, try+1, predictions)
		}
		delete(awaited, got)
		p := predictions[slices.IndexFunc(predictions, func(p prediction) bool { return p.result == got })]
		shown[strings.TrimSuffix(fmt.Sprint(p.verdict, " ", got.status), " 0")] = true
		shown["closed for "+string(got.closedFor)] = got.closedFor != ""
		shown["by "+got.transport], shown["by a rule"] = got.server != "", shown["by a rule"] || got.rule != ""
	}
	shown["several results"], shown[r.scheme] = len(shares) > 1, true
	return shown, nil
}

func (b *testbed) question(r testRequest) url.Values {
	q := url.Values{"name": {r.url()}, "from": {"pod/" + r.from}, "method": {r.method}, "header": r.headers, "claims": {r.claims}}
	if r.gateway != "" {
		q["from"], q["sourceIP"] = []string{"gateway/" + r.gateway}, []string{b.pods[r.from].ip.String()}
	}
	return q
}

// TestExplainAgreesWithEnvoy generates meshes and requests, and compares the destination, the transport and the verdict
// that explain gives with what real sidecars, gateways and a waypoint do.
func TestExplainAgreesWithEnvoy(t *testing.T) {
	t.Parallel()
	b := startTestbed(t)
	spread, cases, disagreements := map[string]int{}, 0, 0
	for round := range *explainMeshes {
		if disagreements > 10 {
			t.FailNow()
		}
		g := &generator{Rand: rand.New(rand.NewPCG(*explainSeed, uint64(round))), testbed: b, base: firstPort + portsPerMesh*round}
		t.Run(fmt.Sprint("mesh ", round), func(t *testing.T) {
			objects := g.generate()
			g.startNetwork(t)
			harness.ReplaceFile(t, b.file, objects)
			dashboard := harness.Start(t, harness.Command{Path: harness.Binary(t, "fairway"), Args: []string{"dashboard", "--browser=false", "-f", b.file}})
			b.awaitFile(t, g.marker())
			b.awaitProxies(t, g.base+httpOffset)
			offline := dashboard.AwaitLog(t, `is at (http://\S+)/\s`)[1]
			for range requestsPerMesh {
				r := g.request()
				shown, err := b.compare(t, r, offline)
				if cases++; err != nil {
					disagreements++
					t.Errorf("%+v\n%s\n%v", r, b.question(r).Encode(), err)
				}
				for what, was := range shown {
					if was {
						spread[what]++
					}
				}
			}
			if t.Failed() {
				t.Logf("in this mesh, of -seed=%d:\n%s", *explainSeed, objects)
			}
		})
	}
	t.Logf("%d of %d cases agree: %v", cases-disagreements, cases, spread)
	for _, what := range []string{
		"allowed", "denied", "denied 401", "denied 403", "denied 503", "fails", "fails 404", "fails 503", "answered 302",
		fmt.Sprint("answered ", directStatus), fmt.Sprint("answered ", faultStatus), "several results", "by a rule",
		"closed for " + string(refusals), "closed for " + string(missingTLS),
		"by plaintext", "by mTLS", "by mTLS (HBONE)", "by originated TLS", "http", "https", "tcp",
		"caller's sidecar", "server's sidecar", "gateway", "waypoint", "kube-proxy",
	} {
		if spread[what] < cases/200 {
			t.Errorf("only %d of %d cases show %q", spread[what], cases, what)
		}
	}
}
