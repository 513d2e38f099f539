package harness

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
)

// Main is the TestMain of a package that uses Shared.
func Main(m *testing.M) {
	code := m.Run()
	for _, fixture := range slices.Backward(fixtures.started) {
		if fixture.release(); fixture.failed && code == 0 {
			code = 1
		}
	}
	os.Exit(code)
}

var fixtures struct {
	sync.Mutex
	started []*fixture
}

// Shared makes a fixture that the first test to ask for it starts, and that
// lasts until the package's tests end. The package's TestMain must call Main or
// MainInPrivateNetwork.
func Shared[T any](start func(testing.TB) T) func(testing.TB) T {
	var (
		mu    sync.Mutex
		owner *fixture
		value T
		ready bool
	)
	return func(t testing.TB) T {
		t.Helper()
		mu.Lock()
		defer mu.Unlock()
		if owner != nil && !ready && owner.Failed() {
			t.Fatalf("a shared fixture failed to start in %s", owner.Name())
		}
		if !ready {
			owner = &fixture{TB: t}
			fixtures.Lock()
			fixtures.started = append(fixtures.started, owner)
			fixtures.Unlock()
		}
		current := owner
		OnFailure(t, current.report)
		if !ready {
			value = start(owner)
			ready = true
		}
		return value
	}
}

// OnFailure adds what report returns to the output of a test that fails. It is
// called before anything that was started earlier is cleaned up.
func OnFailure(t testing.TB, report func() string) {
	if shared, ok := t.(*fixture); ok {
		shared.reports = append(shared.reports, report)
		return
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(report())
		}
	})
}

// fixture stands in for the test that starts a shared fixture, and outlives it.
type fixture struct {
	testing.TB
	cleanups  []func()
	reports   []func() string
	releasing bool // the test has ended and can no longer be told anything
	failed    bool
}

func (f *fixture) Cleanup(cleanup func()) { f.cleanups = append(f.cleanups, cleanup) }

func (f *fixture) Context() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	f.Cleanup(cancel)
	return ctx
}

func (f *fixture) TempDir() string {
	dir, err := os.MkdirTemp("", "fairway-test-")
	Must(f, err)
	f.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (f *fixture) Errorf(format string, args ...any) {
	if !f.releasing {
		f.Helper()
		f.TB.Errorf(format, args...)
		return
	}
	f.failed = true
	fmt.Printf("FAIL: shared fixture: "+format+"\n", args...)
}

func (f *fixture) report() string {
	var text []byte
	for _, report := range f.reports {
		text = fmt.Appendln(text, report())
	}
	return string(text)
}

func (f *fixture) release() {
	f.releasing = true
	for _, cleanup := range slices.Backward(f.cleanups) {
		cleanup()
	}
}
