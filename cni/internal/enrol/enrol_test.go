package enrol

import (
	"context"
	"errors"
	"testing"

	"github.com/fairway-mesh/fairway/cni/internal/agentapi"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/redirect"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestAddCapturesANewPodAndDelForgetsIt(t *testing.T) {
	f := newFixture(t, ambient)
	f.pods.cached = snapshot{} // the pod and the label are newer than the cache
	if f.call(agentapi.Check, f.sandbox).Error == "" {
		t.Error("CHECK passes without rules")
	}
	f.mustCall(agentapi.Add, f.sandbox)
	f.expect("after ADD", captured)
	f.mustCall(agentapi.Check, f.sandbox)
	f.mustCall(agentapi.Del, f.sandbox)
	f.expect("after DEL", outcome{rules: true, annotation: capture.RedirectionEnabled})
}

func TestAFailedAddLeavesNothingBehind(t *testing.T) {
	for name, fail := range map[string]func(*fixture){
		"no ztunnel":    func(f *fixture) { f.ztunnel.outage = errAway },
		"no API server": func(f *fixture) { f.pods.outage = errAway },
	} {
		f := newFixture(t, ambient)
		fail(f)
		if response := f.call(agentapi.Add, f.sandbox); response.Error != errAway.Error() || response.Permanent {
			t.Errorf("%s: got %+v", name, response)
		}
		f.expect(name, outcome{})
	}
}

func TestTheNodesOwnNamespaceIsRefusedForGood(t *testing.T) {
	f := newFixture(t, ambient)
	f.sandbox.Netns = f.host
	if response := f.call(agentapi.Add, f.sandbox); !response.Permanent {
		t.Errorf("got %+v", response)
	}
	f.expect("after ADD", outcome{})
}

func TestAnOutageDoesNotStopPodsOutsideTheMesh(t *testing.T) {
	f := newFixture(t, nil)
	f.pods.outage = errAway
	f.mustCall(agentapi.Add, f.sandbox)
	f.expect("after ADD", outcome{})
}

func TestTheLateDelOfAnOldSandboxSparesTheNewOne(t *testing.T) {
	f := newFixture(t, ambient)
	old := f.sandbox
	old.Netns = open(t, harness.NewPod(t))
	f.mustCall(agentapi.Add, old)
	f.mustCall(agentapi.Add, f.sandbox)
	f.mustCall(agentapi.Del, old)
	f.expect("after the old sandbox's DEL", captured)
}

func TestARunningPodIsCapturedWhenItsNamespaceJoins(t *testing.T) {
	f := newFixture(t, nil)
	f.catchUp()
	f.expect("outside the mesh", outcome{})

	f.pods.stored.labels, f.ztunnel.outage = ambient, errAway
	f.catchUp()
	f.expect("without ztunnel", outcome{served: true, state: agentapi.Waiting})
	f.ztunnel.outage = nil
	f.catchUp()
	f.expect("with ztunnel", captured)
	if relabelled, missed := f.lateCaptures(causeRelabelled), f.lateCaptures(causeMissed); relabelled != 1 || missed != 0 {
		t.Errorf("counted %v relabelled pods and %v that missed the plugin", relabelled, missed)
	}
}

func TestAPodThatMissedThePluginIsCapturedAndCounted(t *testing.T) {
	f := newFixture(t, ambient)
	f.catchUp()
	f.catchUp()
	f.expect("after two looks", captured)
	if missed := f.lateCaptures(causeMissed); missed != 1 {
		t.Errorf("counted %v", missed)
	}
}

func TestAPodThatLosesItsRulesGetsThemBackWithoutZtunnel(t *testing.T) {
	f := newFixture(t, ambient)
	f.mustCall(agentapi.Add, f.sandbox)
	harness.Must(t, redirect.Ambient(capture.AmbientPlan{}).Remove(f.sandbox.Netns))
	f.pods.cached = f.pods.stored
	f.startAgent(f.ProcDir)
	f.ztunnel.outage = errAway
	harness.Must(t, f.Recover(t.Context()))
	f.catchUp()
	f.expect("without ztunnel", outcome{rules: true, probesExempt: true, served: true, annotation: capture.RedirectionPending, state: agentapi.Pending})
}

func TestAWaitingPodThatLeavesIsNotGivenToZtunnel(t *testing.T) {
	f := newFixture(t, ambient)
	f.ztunnel.outage = errAway
	f.catchUp()
	f.pods.stored.labels = nil
	f.catchUp()
	f.expect("without its label", outcome{})
}

func TestOnlyTheAPIServersWordReleasesAPod(t *testing.T) {
	f := newFixture(t, ambient)
	f.mustCall(agentapi.Add, f.sandbox)
	for name, cached := range map[string]snapshot{"the label": {pod: f.pods.stored.pod}, "the pod": {labels: ambient}} {
		f.pods.cached = cached
		f.process(t.Context(), uid)
		f.expect("with a cache that lacks "+name, captured)
	}
	f.pods.stored.labels, f.pods.outage = nil, errAway
	f.catchUp()
	f.expect("during an outage", captured)
	f.pods.outage = nil
	f.catchUp()
	f.expect("once the API server agrees", outcome{})
}

func TestADeletedPodIsForgotten(t *testing.T) {
	f := newFixture(t, ambient)
	f.mustCall(agentapi.Add, f.sandbox)
	f.pods.stored.pod = nil
	f.catchUp()
	f.expect("after its deletion", outcome{rules: true})
	if left := len(f.ledger.records); left > 0 {
		t.Errorf("%d records are left", left)
	}
}

func TestANewAgentTakesOver(t *testing.T) {
	for name, c := range map[string]struct {
		labels map[string]string
		want   outcome
	}{
		"a pod that stays":                   {ambient, captured},
		"a pod that left while no agent ran": {nil, outcome{}},
	} {
		f := newFixture(t, ambient)
		f.mustCall(agentapi.Add, f.sandbox)
		f.pods.stored.labels = c.labels
		f.pods.cached = f.pods.stored
		f.startAgent(f.ProcDir)
		harness.Must(t, f.Recover(t.Context()))
		if !f.ztunnel.serves {
			t.Errorf("%s: it has rules, but ztunnel's first snapshot would lack it", name)
		}
		f.catchUp()
		f.expect(name, c.want)
	}
}

func TestWorkOnOnePodTakesTurns(t *testing.T) {
	l := ledger{records: map[string]*record{}}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	idle := func(*record) error { return nil }
	harness.Must(t, l.work(t.Context(), "a", func(*record) error {
		if err := l.work(ended, "a", idle); !errors.Is(err, context.Canceled) {
			t.Errorf("a second worker on the pod got %v", err)
		}
		return l.work(t.Context(), "b", idle)
	}))
	if len(l.records) > 0 {
		t.Errorf("%d records are left", len(l.records))
	}
}
