package harness

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"
)

// Patience bounds every wait. It is long because it only ever elapses on a
// failure, and a loaded machine must not cause one.
const Patience = 2 * time.Minute

// Eventually calls check until it returns nil. If that takes longer than
// Patience, the test fails with the last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	EventuallyWithin(t, Patience, what, check)
}

// EventuallyWithin is Eventually with another limit.
func EventuallyWithin(t testing.TB, limit time.Duration, what string, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 500*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if errors.Is(err, errHopeless) || ctx.Err() != nil {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

var errHopeless = errors.New("gave up")

// Hopeless marks an error that more waiting cannot mend, to end Eventually at once.
func Hopeless(err error) error {
	return fmt.Errorf("%w: %w", errHopeless, err)
}
