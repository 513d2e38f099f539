package harness

import (
	"cmp"
	"context"
	"net/netip"
	"sync"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// BackendOptions describes a backend to start.
type BackendOptions struct {
	Name     string
	Protocol echo.Protocol // echo.HTTP by default
	Address  string        // a free loopback port by default
	Pod      *Pod
}

// Backend is a running echo server.
type Backend struct {
	Address netip.AddrPort
	// Stop finishes the HTTP and gRPC requests under way, and closes the server.
	Stop func()
}

// StartBackend serves until the test ends.
func StartBackend(t testing.TB, options BackendOptions) *Backend {
	t.Helper()
	listener := options.Pod.Listen(t, cmp.Or(options.Address, Loopback(0)))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- echo.Serve(ctx, listener, options.Name, cmp.Or(options.Protocol, echo.HTTP)) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("backend %s: %v", options.Name, err)
		}
	})
	t.Cleanup(stop)
	return &Backend{Address: netip.MustParseAddrPort(listener.Addr().String()), Stop: stop}
}

// AwaitBackend repeats a call until the named backend answers it, and returns that reply.
func AwaitBackend(t testing.TB, name string, call echo.Call) echo.Reply {
	t.Helper()
	var reply echo.Reply
	Eventually(t, "a reply from "+name, func() (err error) {
		if reply, err = call.Once(t.Context()); err != nil {
			return err
		}
		return reply.From(name)
	})
	return reply
}
