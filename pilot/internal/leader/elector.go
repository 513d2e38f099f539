// Package leader picks the one replica that writes to the cluster, by a Kubernetes Lease.
//
// A replica's terms never overlap: the work of one has returned before the Lease is released or
// sought again. Those of two replicas can, briefly, if a process is paused or a clock jumps, so
// what a leader writes must be safe to write twice.
package leader

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Timings trade the speed of a takeover against tolerance of a slow API server.
type Timings struct {
	LeaseDuration time.Duration // how long the others wait for a silent leader
	RenewDeadline time.Duration // how long a leader tries to renew before it stops leading
	RetryPeriod   time.Duration // the pause between renewals, and between bids
}

// Validate reports timings under which two replicas would lead at once, or none for long.
func (t Timings) Validate() error {
	switch {
	case t.RetryPeriod <= 0:
		return fmt.Errorf("the retry period %s must be positive", t.RetryPeriod)
	case t.LeaseDuration%time.Second != 0:
		return fmt.Errorf("the lease duration %s must be whole seconds, which is all that a Lease can hold", t.LeaseDuration)
	case float64(t.RenewDeadline) <= leaderelection.JitterFactor*float64(t.RetryPeriod):
		return fmt.Errorf("the renew deadline %s must exceed %v times the retry period %s",
			t.RenewDeadline, leaderelection.JitterFactor, t.RetryPeriod)
	case t.LeaseDuration < t.RenewDeadline+t.RetryPeriod:
		return fmt.Errorf("the lease duration %s must be at least the renew deadline %s plus the retry period %s",
			t.LeaseDuration, t.RenewDeadline, t.RetryPeriod)
	}
	return nil
}

// Config configures an [Elector].
type Config struct {
	Client    coordinationv1client.LeasesGetter
	Namespace string
	// Identity must differ between replicas. Empty means the host's name and a random suffix.
	Identity string
	Timings  Timings

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// An Elector is one replica's candidacy.
type Elector struct {
	config  Config
	holder  atomic.Pointer[string]
	leading prometheus.Gauge
	terms   prometheus.Counter
}

// New returns an elector that takes no part until [Elector.Run].
func New(config Config) (*Elector, error) {
	if err := config.Timings.Validate(); err != nil {
		return nil, err
	}
	if config.Identity == "" {
		host, _ := os.Hostname() // only for people to read: the suffix is what sets replicas apart
		config.Identity = host + "_" + rand.Text()[:8]
	}
	metrics := promauto.With(config.Registerer)
	e := &Elector{
		config:  config,
		leading: metrics.NewGauge(prometheus.GaugeOpts{Name: "fairway_leader", Help: "1 while this replica leads."}),
		terms:   metrics.NewCounter(prometheus.CounterOpts{Name: "fairway_leader_terms_total", Help: "Elections that this replica has won."}),
	}
	e.holder.Store(new(""))
	return e, nil
}

// Leader returns the Lease's holder when this replica last read it, or "" if it had none.
func (e *Elector) Leader() string { return *e.holder.Load() }

// Run campaigns for the named Lease until ctx ends, and then releases it. Each time it wins, it calls
// lead with a context that ends with the term. Lead should return then, and no sooner.
func (e *Elector) Run(ctx context.Context, lease string, lead func(term context.Context)) error {
	lock := &lock{
		Interface: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: e.config.Namespace, Name: lease},
			Client:     e.config.Client,
			LockConfig: resourcelock.ResourceLockConfig{Identity: e.config.Identity},
		},
		timeout: e.config.Timings.RenewDeadline,
		holder:  &e.holder,
		logger:  e.config.Logger.With("lease", e.config.Namespace+"/"+lease, "identity", e.config.Identity),
	}
	for ctx.Err() == nil {
		if err := e.campaign(ctx, lock, lead); err != nil {
			return err
		}
	}
	lock.release(context.WithoutCancel(ctx))
	return nil
}

// campaign waits to win, and returns when that one term is over.
//
// It does not use client-go's ReleaseOnCancel, which lets go of the Lease while the term's work is
// still running, and keeps the term alive while it tries to reach an API server that is away.
func (e *Elector) campaign(ctx context.Context, lock *lock, lead func(context.Context)) error {
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	lock.held, lock.onLoss = false, resign

	won := make(chan context.Context, 1)
	election, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lock,
		LeaseDuration: e.config.Timings.LeaseDuration,
		RenewDeadline: e.config.Timings.RenewDeadline,
		RetryPeriod:   e.config.Timings.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	over := make(chan struct{})
	go func() {
		defer close(over)
		election.Run(logr.NewContext(ctx, logr.Discard())) // the lock reports what is worth reporting
	}()

	select {
	case <-over:
	case term := <-won:
		lock.logger.Info("leading")
		e.terms.Inc()
		e.leading.Set(1)
		lead(term)
		resign()
		<-over
		e.leading.Set(0)
		lock.logger.Info("no longer leading")
	}
	return nil
}
