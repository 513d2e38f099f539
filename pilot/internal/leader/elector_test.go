package leader

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/kubefake"
)

var timings = Timings{LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second}

// bid is the longest that a follower takes to look at the Lease again.
const bid = 5 * time.Second

// An election counts the terms that are open, and fails the test if two ever are.
type election struct {
	t       *testing.T
	cluster *kubefake.Cluster
	open    atomic.Int32
}

type candidate struct {
	*Elector
	client  *kubefake.Client
	leading atomic.Bool
	terms   atomic.Int32
	stop    func()
}

// join starts a candidate whose work takes windDown to stop.
func (e *election) join(identity string, windDown time.Duration) *candidate {
	c := &candidate{client: e.cluster.Connect()}
	var err error
	c.Elector, err = New(Config{
		Client: c.client.Coordination, Namespace: "system", Identity: identity, Timings: timings,
		Logger: slog.New(slog.DiscardHandler), Registerer: prometheus.NewRegistry(),
	})
	if err != nil {
		e.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(e.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := c.Run(ctx, "lease", func(term context.Context) {
			if e.open.Add(1) > 1 {
				e.t.Errorf("%s leads while another term is open", identity)
			}
			c.terms.Add(1)
			c.leading.Store(true)
			<-term.Done()
			time.Sleep(windDown)
			c.leading.Store(false)
			e.open.Add(-1)
		}); err != nil {
			e.t.Error(err)
		}
	}()
	c.stop = func() { cancel(); <-done }
	e.t.Cleanup(c.stop)
	synctest.Wait()
	return c
}

func inElection(t *testing.T, test func(*testing.T, *election)) {
	synctest.Test(t, func(t *testing.T) { test(t, &election{t: t, cluster: kubefake.New()}) })
}

func TestOneLeadsAndTheOthersKnowWho(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		a, b, c := e.join("a", 0), e.join("b", 0), e.join("c", 0)
		time.Sleep(10 * time.Minute)
		if a.terms.Load() != 1 || b.terms.Load()+c.terms.Load() != 0 {
			t.Errorf("terms: %d, %d and %d; want 1, 0 and 0", a.terms.Load(), b.terms.Load(), c.terms.Load())
		}
		if b.Leader() != "a" {
			t.Errorf("a follower names %q as the leader", b.Leader())
		}
	})
}

func TestShutdownReleasesTheLeaseOnlyAfterTheWorkHasStopped(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		a, b := e.join("a", 2*bid), e.join("b", 0)
		a.stop()
		time.Sleep(bid - 500*time.Millisecond) // which ends before the Lease would have run out
		synctest.Wait()
		if !b.leading.Load() {
			t.Error("the follower has not taken the released Lease")
		}
	})
}

func TestFollowerLeavesTheLeaseAloneOnShutdown(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		e.join("a", 0)
		b := e.join("b", 0)
		b.stop()
		if writes := b.client.Count("leases", "create", "update"); writes != 0 {
			t.Errorf("a follower wrote the Lease %d times", writes)
		}
	})
}

func TestLosingTheLeaseDoesNotEndTheCampaign(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		leader, follower := e.join("a", 0), e.join("b", 0)
		for round := range 40 {
			leader.client.Cut()
			time.Sleep(timings.LeaseDuration + 2*bid)
			if leader.leading.Load() || !follower.leading.Load() {
				t.Fatalf("round %d: the lead has not passed on", round)
			}
			leader.client.Refuse(nil)
			time.Sleep(bid)
			leader, follower = follower, leader
		}
	})
}

func TestLeaderStopsAtOnceWhenAnotherHoldsTheLease(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		a := e.join("a", 0)
		leases := e.cluster.Connect().Coordination.Leases("system")
		lease, err := leases.Get(t.Context(), "lease", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		lease.Spec.HolderIdentity = new("another")
		if _, err := leases.Update(t.Context(), lease, metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(timings.RetryPeriod)
		synctest.Wait()
		if a.leading.Load() {
			t.Error("it still leads after its next renewal")
		}
	})
}

func TestUnsafeTimingsAreRefused(t *testing.T) {
	for want, timings := range map[string]Timings{
		"must be positive":  {15 * time.Second, 10 * time.Second, 0},
		"whole seconds":     {1500 * time.Millisecond, time.Second, 100 * time.Millisecond},
		"must exceed":       {15 * time.Second, 2 * time.Second, 2 * time.Second},
		"must be at least ": {11 * time.Second, 10 * time.Second, 2 * time.Second},
	} {
		if _, err := New(Config{Timings: timings}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error with %q", timings, err, want)
		}
	}
}
