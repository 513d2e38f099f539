package cni_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/fairway-mesh/fairway/internal/ambientapi/zdspb"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestFiftyConcurrentAdds(t *testing.T) {
	n, z := startNode(t)
	sandboxes := make([]*sandbox, 50)
	for i := range sandboxes {
		sandboxes[i] = n.createPod(n.ambient, fmt.Sprint("web-", i)).newSandbox()
	}
	errs := make([]error, len(sandboxes))
	var adding sync.WaitGroup
	for i, s := range sandboxes {
		adding.Go(func() { errs[i] = s.add() })
	}
	adding.Wait()
	for i, s := range sandboxes {
		if errs[i] != nil {
			t.Logf("trying again after: %v", errs[i])
			s.mustAdd()
		}
		s.wantCaptured()
	}
	n.awaitOnly(z, sandboxes...)
	for i, s := range sandboxes {
		if i%2 == 0 {
			s.del()
		}
		s.delete()
	}
	n.awaitOnly(z)
}

func TestAgentKilledAtEachStepOfAnAdd(t *testing.T) {
	n, z := startNode(t)
	bystander := n.createPod(n.ambient, "bystander").start()
	onRequest := func(method string, passOn bool, stop func()) {
		n.gate.intercept.Store(new(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method != method || !strings.Contains(r.URL.Path, "/pods/victim") {
				server.ServeHTTP(w, r)
				return
			}
			if passOn {
				server.ServeHTTP(httptest.NewRecorder(), r)
			}
			stop()
			w.WriteHeader(http.StatusBadGateway)
		}))
	}
	for i, step := range []struct {
		name string
		arm  func(stop func())
	}{
		{"looking the pod up", func(stop func()) { onRequest(http.MethodGet, false, stop) }},
		{"with rules installed, waiting for ztunnel", func(stop func()) {
			z.SetHook(func(*zdspb.WorkloadRequest) error { stop(); return nil })
		}},
		{"acknowledged, before annotating", func(stop func()) { onRequest(http.MethodPatch, false, stop) }},
		{"annotated, before answering", func(stop func()) { onRequest(http.MethodPatch, true, stop) }},
	} {
		t.Log("killing the agent:", step.name)
		catchUp := n.gate.lag(t) // so that the agent has to ask for the pod
		victim := n.createPod(n.ambient, fmt.Sprint("victim-", i))
		step.arm(sync.OnceFunc(n.agent.Kill))
		abandoned := victim.newSandbox()
		harness.Eventually(t, "the step to be reached", func() error {
			if err := abandoned.add(); err == nil {
				return harness.Hopeless(errors.New("ADD succeeded"))
			} else if n.agent.Running() {
				return err
			}
			return nil
		})
		n.gate.intercept.Store(nil)
		z.SetHook(nil)
		catchUp()
		abandoned.del()
		bystander.wantCaptured()

		n.startAgent()
		z.AwaitSnapshots(t, i+2)
		started := victim.start()
		started.wantCaptured()
		n.awaitOnly(z, bystander, started)
		victim.delete()
		n.awaitOnly(z, bystander)
	}
}

func TestRestartTrustsTheNamespaceNotTheAnnotation(t *testing.T) {
	n, z := startNode(t)
	start := func(name string) *sandbox { return n.createPod(n.ambient, name).start() }
	intact, stripped, unlabelled, deleted, hidden := start("intact"), start("stripped"), start("unlabelled"), start("deleted"), start("hidden")
	unreported := n.createPod(n.ambient, "unreported").newSandbox() // its address is not in its status yet
	unreported.mustAdd()
	unreported.run()

	n.agent.Kill()
	n.nft(stripped.Pod, "flush ruleset")
	unlabelled.label("none")
	deleted.delete()
	hidden.kill() // the agent cannot find its namespace
	atSnapshot := make(chan error, 1)
	nft := harness.Command{Path: harness.Program(t, "nft"), Args: []string{"list " + ambientTable}, Pod: stripped.Pod}
	z.SetHook(func(request *zdspb.WorkloadRequest) error {
		if request.GetSnapshotSent() != nil {
			z.SetHook(nil)
			_, err := nft.Output(background)
			atSnapshot <- err
		}
		return nil
	})
	n.startAgent()
	z.AwaitSnapshots(t, 2)
	harness.Must(t, <-atSnapshot)
	for _, s := range []*sandbox{intact, stripped, unreported, hidden} {
		s.wantCaptured()
	}
	hidden.run()
	n.awaitOnly(z, intact, stripped, unreported, hidden)
	unlabelled.awaitTables("")
	unlabelled.awaitAnnotation("")
	n.awaitMetric(1, lateCaptures)
}

func TestTurningAmbientOffReleasesItsPods(t *testing.T) {
	n, _ := startNode(t)
	s := n.createPod(n.ambient, "web").start()
	harness.Must(t, n.agent.Stop(t))
	n.startAgent("--ambient=false")
	s.awaitTables("")
	s.awaitAnnotation("")
	n.createPod(n.ambient, "new").start().awaitTables("")
}

func TestZtunnelAwayOrRefusing(t *testing.T) {
	n, z := startNode(t)
	running := n.createPod(n.ambient, "running").start()
	s := n.createPod(n.ambient, "new").newSandbox()

	z.SetHook(func(*zdspb.WorkloadRequest) error { return errors.New("address in use") })
	s.wantRefusal(types.ErrTryAgainLater, "ztunnel refused: address in use")
	z.SetHook(nil)
	n.awaitOnly(z, running)

	z.Stop()
	s.wantRefusal(types.ErrTryAgainLater, "no ztunnel is connected")
	if tables, annotation := s.tables(), s.annotation(); tables != "" || annotation != "" {
		t.Errorf("the failed add left %q and annotation %q", tables, annotation)
	}
	running.awaitTables(ambientTable)
	n.createPod(n.plain, "outside").start()

	z = n.startZtunnel()
	n.awaitOnly(z, running)
	running.wantCaptured()
	s.mustAdd()
	s.wantCaptured()
}

func TestAgentRestartWithoutZtunnelKeepsTheAnnotation(t *testing.T) {
	n, z := startNode(t)
	s := n.createPod(n.ambient, "web").start()
	z.Stop()
	n.agent.Kill()
	n.startAgent()
	n.agent.AwaitLog(t, "cannot settle a pod.*no ztunnel")
	if got := s.annotation(); got != capture.RedirectionEnabled {
		t.Errorf("the annotation is %q, which would make clients send plaintext", got)
	}
}

func TestTwoZtunnelsOverlap(t *testing.T) {
	n, old := startNode(t)
	first, second := n.createPod(n.ambient, "first").start(), n.createPod(n.ambient, "second").start()
	young := n.startZtunnel()
	young.AwaitPods(t, first.uid, second.uid)
	third := n.createPod(n.ambient, "third").start()
	first.delete()
	old.AwaitPods(t, second.uid)
	old.Stop()
	n.awaitMetric(1, "fairway_node_ztunnels")
	fourth := n.createPod(n.ambient, "fourth").start()
	n.awaitOnly(young, second, third, fourth)
	second.wantCaptured()
}

func TestAPIServerOutage(t *testing.T) {
	n, z := startNode(t)
	cached, outside := n.createPod(n.ambient, "cached").newSandbox(), n.createPod(n.plain, "outside").newSandbox()
	running := n.createPod(n.ambient, "running").newSandbox().run().report()
	running.awaitAnnotation(capture.RedirectionEnabled) // so the cache has all three

	n.gate.Cut()
	cached.wantRefusal(types.ErrTryAgainLater, "API server")
	n.createPod(n.ambient, "unseen").newSandbox().wantRefusal(types.ErrTryAgainLater, "API server")
	outside.mustAdd()
	running.wantCaptured()
	n.awaitOnly(z, running)
	running.delete()

	n.gate.Restore()
	cached.mustAdd()
	cached.wantCaptured()
	n.awaitOnly(z, cached)
}

func TestReboot(t *testing.T) {
	n, z := startNode(t)
	before := []*sandbox{n.createPod(n.ambient, "a").start(), n.createPod(n.ambient, "b").start()}
	outside := n.createPod(n.plain, "outside").start()

	n.agent.Kill()
	z.Stop()
	harness.Must(t, os.RemoveAll(n.path("run")))
	n.dropHostRules()
	for _, s := range append(before, outside) {
		s.kill()
	}

	// The runtime is up first. The pods still have their annotations and their old addresses.
	outside.start()
	before[0].newSandbox().wantRefusal(types.ErrTryAgainLater, "the node agent")
	n.startAgent()
	before[0].newSandbox().wantRefusal(types.ErrTryAgainLater, "no ztunnel is connected")
	z = n.startZtunnel()
	z.AwaitPods(t)
	var after []*sandbox
	for _, old := range before {
		s := old.newSandbox()
		s.mustAdd()
		s.wantCaptured()
		after = append(after, s.run().report())
	}
	n.awaitOnly(z, after...)
	n.awaitMetric(0, lateCaptures)
}
