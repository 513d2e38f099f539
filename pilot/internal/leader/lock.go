package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// releaseTimeout keeps an absent API server from holding up a shutdown. The Lease then runs out.
const releaseTimeout = 5 * time.Second

// A lock is client-go's Lease lock with two things added. Each request has a deadline, so that a
// silent connection cannot stall a campaign for good. And a leader that finds another's name on the
// Lease stops at once, not when its renew deadline has passed.
//
// Only one goroutine at a time uses it.
type lock struct {
	resourcelock.Interface

	timeout time.Duration
	holder  *atomic.Pointer[string]
	logger  *slog.Logger

	held    bool // won in the present campaign
	onLoss  func()
	bid     bool // a write was sent, so the Lease may be ours even if no answer came
	failing bool
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	record, raw, err := l.Interface.Get(ctx)
	if err != nil {
		if !apierrors.IsNotFound(err) {
			l.report(err)
		}
		return nil, nil, err
	}
	l.holder.Store(&record.HolderIdentity)
	if record.HolderIdentity != "" && record.HolderIdentity != l.Identity() {
		l.failing = false
		if l.held {
			l.onLoss()
		}
	}
	return record, raw, nil
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, l.Interface.Create, record)
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, l.Interface.Update, record)
}

func (l *lock) write(
	ctx context.Context, send func(context.Context, resourcelock.LeaderElectionRecord) error, record resourcelock.LeaderElectionRecord,
) error {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	l.bid = true
	if err := send(ctx, record); err != nil {
		l.report(err)
		return err
	}
	l.held, l.failing = record.HolderIdentity != "", false
	l.holder.Store(&record.HolderIdentity)
	return nil
}

// report logs the first of a run of failures. To lose a race is not one.
func (l *lock) report(err error) {
	if l.failing || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, context.Canceled) {
		return
	}
	l.failing = true
	l.logger.Warn("cannot use the Lease, and will keep trying", "error", err)
}

// release vacates the Lease if it is ours, so that the next leader need not wait for it to run out.
func (l *lock) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	for l.bid {
		record, _, err := l.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return
		}
		record.HolderIdentity, record.LeaseDurationSeconds, record.RenewTime = "", 1, metav1.Now()
		// A renewal that was cancelled on its way may still arrive first.
		if err := l.Update(ctx, *record); !apierrors.IsConflict(err) {
			return
		}
	}
}
