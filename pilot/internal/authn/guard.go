package authn

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"
)

// A guard ends a stream when its credential does. It is made of one timer, so an idle stream pays
// for no goroutine.
type guard struct {
	expires  time.Time // zero for never
	check    checker
	interval time.Duration
	end      context.CancelCauseFunc

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

func (g *guard) start(ctx context.Context) (stop func()) {
	g.arm(ctx)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.stopped = true
		g.timer.Stop()
	}
}

func (g *guard) arm(ctx context.Context) {
	// Streams that began together must not all be checked together.
	delay := wait.Jitter(g.interval/2, 1)
	if !g.expires.IsZero() {
		delay = min(delay, time.Until(g.expires))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.stopped {
		g.timer = time.AfterFunc(delay, func() {
			if err := g.verdict(ctx); err != nil {
				g.end(err)
			} else {
				g.arm(ctx)
			}
		})
	}
}

// verdict gives the benefit of the doubt while the API server is away, but never past the expiry.
func (g *guard) verdict(ctx context.Context) error {
	if !g.expires.IsZero() {
		if !time.Now().Before(g.expires) {
			return status.Error(codes.Unauthenticated, "the stream's credential has expired; connect again with a fresh one")
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, g.expires)
		defer cancel()
	}
	if _, err := g.check(ctx); status.Code(err) == codes.Unauthenticated {
		return err
	}
	return nil
}
