package traffic

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func reply(t *testing.T, call echo.Call) echo.Reply {
	t.Helper()
	got, err := call.Once(t.Context())
	harness.Must(t, err)
	return got
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// reaches checks that calls go to one backend, often enough to rule out luck.
func reaches(t *testing.T, call echo.Call, name string) {
	t.Helper()
	for range 10 {
		if got := reply(t, call); got.Name != name {
			t.Errorf("reached %s, want %s", got.Name, name)
			return
		}
	}
}

// settlesOn is reaches for a client that has yet to hear of a change, or to notice a failure.
func settlesOn(t *testing.T, call echo.Call, name string) {
	t.Helper()
	harness.Eventually(t, "every call to reach "+name, func() error {
		for range 20 {
			got, err := call.Once(t.Context())
			if err = errors.Join(err, got.From(name)); err != nil {
				return err
			}
		}
		return nil
	})
}

// reusesConnection reports whether two calls in a row reach their backend over one connection.
func reusesConnection(t *testing.T, call echo.Call) bool {
	t.Helper()
	first, second := reply(t, call), reply(t, call)
	return first.Remote == second.Remote
}

// answers checks the status of an HTTP response other than 200, and returns that response.
func answers(t *testing.T, call echo.Call, code int) echo.StatusError {
	t.Helper()
	got, err := call.Once(t.Context())
	response, ok := errors.AsType[*echo.StatusError](err)
	if !ok || response.Code != code {
		t.Fatalf("got %q and error %v, want status %d", got.Name, err, code)
	}
	return *response
}

func failsWith(t *testing.T, call echo.Call, code codes.Code) {
	t.Helper()
	if _, err := call.Once(t.Context()); status.Code(err) != code {
		t.Errorf("got error %v, want %v", err, code)
	}
}

func fails(t *testing.T, call echo.Call) {
	t.Helper()
	if got, err := call.Once(t.Context()); err == nil {
		t.Errorf("reached %s, want a failure", got.Name)
	}
}

// failed is the share of the calls that no backend answers.
const failed = "an error"

// splits checks each backend's percentage of the calls to within six standard deviations, which
// chance exceeds about once in a hundred million runs.
func splits(t *testing.T, call echo.Call, percent map[string]float64) {
	t.Helper()
	const calls = 400
	counts := map[string]float64{}
	for range calls {
		got, err := call.Once(t.Context())
		if err != nil {
			got.Name = failed
		}
		if _, expected := percent[got.Name]; !expected {
			t.Fatalf("reached %s (%v), want only %v", got.Name, err, percent)
		}
		counts[got.Name]++
	}
	for name, share := range percent {
		p := share / 100
		if math.Abs(counts[name]-calls*p) > 6*math.Sqrt(calls*p*(1-p)) {
			t.Errorf("%d calls went %v, want percentages %v", calls, counts, percent)
		}
	}
}

// awaitAll waits until calls have reached each of the backends.
func awaitAll(t *testing.T, call echo.Call, names ...string) {
	t.Helper()
	for _, name := range names {
		harness.AwaitBackend(t, name, call)
	}
}

// awaitStat waits for one of the sidecar's counters to leave zero.
func awaitStat(t *testing.T, envoy *harness.Envoy, pattern string) {
	t.Helper()
	harness.Eventually(t, "Envoy to count something", func() error {
		if envoy.Stat(t, pattern) == 0 {
			return fmt.Errorf("%s is zero", pattern)
		}
		return nil
	})
}
