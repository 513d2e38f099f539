package enrol

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairway-mesh/fairway/cni/internal/agentapi"
	"github.com/fairway-mesh/fairway/cni/internal/cluster"
	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/cni/internal/probes"
	"github.com/fairway-mesh/fairway/cni/internal/zds"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
	"github.com/fairway-mesh/fairway/internal/podnet/redirect"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

const uid = "0b1c2d3e-0000-4000-8000-123456789abc"

var (
	ambient = map[string]string{capture.DataplaneModeLabel: capture.DataplaneAmbient}
	errAway = errors.New("it is away")
)

// A snapshot is what the cache, or the API server, says of the one pod and its namespace.
type snapshot struct {
	pod    *member.Pod
	labels map[string]string
}

// fakePods has a cache that lags until a test brings it up to date.
type fakePods struct {
	cached, stored snapshot
	outage         error
}

func (f *fakePods) AllCached() []*member.Pod                       { return []*member.Pod{f.cached.pod} }
func (f *fakePods) Cached(string) *member.Pod                      { return f.cached.pod }
func (f *fakePods) CachedLabels(string) (map[string]string, error) { return f.cached.labels, nil }

func (f *fakePods) Fetch(context.Context, string, string, string) (*member.Pod, error) {
	if f.outage == nil && f.stored.pod == nil {
		return nil, cluster.ErrGone
	}
	return f.stored.pod, f.outage
}

func (f *fakePods) FetchLabels(context.Context, string) (map[string]string, error) {
	return f.stored.labels, f.outage
}

func (f *fakePods) Annotate(_ context.Context, _ *member.Pod, value string) error {
	if f.outage == nil {
		pod := *f.stored.pod
		pod.Annotations = maps.Clone(pod.Annotations)
		pod.Annotations[capture.RedirectionAnnotation] = value
		f.stored.pod = &pod
	}
	return f.outage
}

// fakeZtunnel notes whether it is to serve the pod.
type fakeZtunnel struct {
	serves bool
	outage error
}

func (f *fakeZtunnel) Add(context.Context, zds.Workload) error { f.serves = true; return f.outage }
func (f *fakeZtunnel) Put(*zds.Workload)                       { f.serves = true }
func (f *fakeZtunnel) Remove(string)                           { f.serves = false }
func (*fakeZtunnel) Connections() int                          { return 1 }

// A fixture is a node with one running pod. Its network namespaces and their rules are real.
type fixture struct {
	*testing.T
	*Enroller
	pods    *fakePods
	ztunnel *fakeZtunnel
	host    *netns.Namespace
	sandbox agentapi.Sandbox
	metrics *prometheus.Registry
}

func newFixture(t *testing.T, namespaceLabels map[string]string) *fixture {
	network, proc := harness.NewPod(t), t.TempDir()
	process := filepath.Join(proc, "7")
	harness.Must(t, errors.Join(os.MkdirAll(process+"/ns", 0o700), os.Symlink(network.Path(), process+"/ns/net"),
		os.WriteFile(process+"/cgroup", []byte("0::/kubepods/pod"+uid+"/a\n"), 0o600)))
	var pod member.Pod
	harness.Must(t, json.Unmarshal(fmt.Appendf(nil,
		`{"metadata": {"uid": %q, "namespace": "shop", "name": "cart", "annotations": {}}, "status": {"podIPs": [{"ip": %q}]}}`, uid, network.IP), &pod))
	state := snapshot{&pod, namespaceLabels}
	f := &fixture{
		T: t, pods: &fakePods{cached: state, stored: state}, host: open(t, harness.NewPod(t)),
		sandbox: agentapi.Sandbox{Namespace: "shop", Name: "cart", UID: uid, IPs: []netip.Addr{network.IP}, Netns: open(t, network)},
	}
	f.startAgent(proc)
	return f
}

func open(t *testing.T, pod *harness.Pod) *netns.Namespace {
	ns, err := netns.Open(pod.Path())
	harness.Must(t, err)
	t.Cleanup(ns.Close)
	return ns
}

// startAgent replaces the agent by one that remembers nothing.
func (f *fixture) startAgent(proc string) {
	f.ztunnel, f.metrics = new(fakeZtunnel), prometheus.NewRegistry()
	f.Enroller = New(Options{
		Scope: func() member.Scope { return member.Scope{Ambient: true} }, OtherAgent: func() bool { return false },
		ProcDir: proc, HostNetworks: []netns.ID{f.host.ID()},
		Pods: f.pods, Ztunnel: f.ztunnel, Probes: probes.New(f.host), Log: slog.New(slog.DiscardHandler), Metrics: f.metrics,
	})
	f.Cleanup(f.queue.ShutDown)
}

func (f *fixture) call(verb agentapi.Verb, sandbox agentapi.Sandbox) agentapi.Response {
	return f.Handle(f.Context(), agentapi.Request{Verb: verb, Sandbox: sandbox})
}

func (f *fixture) mustCall(verb agentapi.Verb, sandbox agentapi.Sandbox) {
	f.Helper()
	if response := f.call(verb, sandbox); response.Error != "" {
		f.Fatalf("%s: %s", verb, response.Error)
	}
}

// catchUp brings the cache up to date, and has the agent look at the pod.
func (f *fixture) catchUp() {
	f.pods.cached = f.pods.stored
	f.process(f.Context(), uid)
}

// An outcome is all that the agent has done for the pod.
type outcome struct {
	rules, probesExempt, served bool
	annotation                  string
	state                       agentapi.State
}

var captured = outcome{rules: true, probesExempt: true, served: true, annotation: capture.RedirectionEnabled, state: agentapi.Captured}

func (f *fixture) expect(when string, want outcome) {
	f.Helper()
	rules, err := redirect.Ambient(capture.AmbientPlan{}).Present(f.sandbox.Netns)
	harness.Must(f.T, err)
	exempt, err := f.Probes.Pods()
	harness.Must(f.T, err)
	got := outcome{rules: rules, probesExempt: len(exempt[uid]) > 0, served: f.ztunnel.serves}
	if pod := f.pods.stored.pod; pod != nil {
		got.annotation = pod.Annotations[capture.RedirectionAnnotation]
	}
	for _, status := range f.call(agentapi.List, agentapi.Sandbox{}).Pods {
		got.state = status.State
	}
	if got != want {
		f.Fatalf("%s: got %+v, want %+v", when, got, want)
	}
}

func (f *fixture) lateCaptures(cause string) float64 {
	families, err := f.metrics.Gather()
	harness.Must(f.T, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "fairway_node_late_captures_total" && metric.GetLabel()[0].GetValue() == cause {
				return metric.GetCounter().GetValue()
			}
		}
	}
	return 0
}
