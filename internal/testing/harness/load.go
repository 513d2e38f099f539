package harness

import (
	"context"
	"fmt"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// Load is a steady stream of requests, made in the background.
type Load struct {
	load echo.Load
	stop func()
}

// StartLoad repeats a call until Stop or the end of the test. It returns once a
// few requests have been made.
func StartLoad(t testing.TB, call echo.Call) *Load {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	l := &Load{stop: func() { cancel(); <-done }}
	go func() {
		defer close(done)
		l.load.Run(ctx, call)
	}()
	t.Cleanup(l.stop)
	l.AwaitMore(t, 5)
	return l
}

// AwaitMore waits for n more requests to end, however they end.
func (l *Load) AwaitMore(t testing.TB, n int) {
	t.Helper()
	l.awaitRise(t, "requests", n, func(tally echo.Tally) int { return tally.Sent })
}

// AwaitBackend waits for the named backend to answer five more requests.
func (l *Load) AwaitBackend(t testing.TB, name string) {
	t.Helper()
	l.awaitRise(t, "replies from "+name, 5, func(tally echo.Tally) int { return tally.ByBackend[name] })
}

func (l *Load) awaitRise(t testing.TB, what string, n int, count func(echo.Tally) int) {
	t.Helper()
	want := count(l.load.Tally()) + n
	Eventually(t, what, func() error {
		if tally := l.load.Tally(); count(tally) < want {
			return fmt.Errorf("so far %+v", tally)
		}
		return nil
	})
}

// Stop lets the request under way finish, and returns the totals.
func (l *Load) Stop() echo.Tally {
	l.stop()
	return l.load.Tally()
}

// StopWithoutLoss is Stop, and fails the test if any request failed.
func (l *Load) StopWithoutLoss(t testing.TB) echo.Tally {
	t.Helper()
	l.AwaitMore(t, 5)
	tally := l.Stop()
	if tally.Failed > 0 {
		t.Errorf("%d of %d requests failed, first: %q", tally.Failed, tally.Sent, tally.FirstErrors)
	}
	return tally
}
