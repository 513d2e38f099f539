package debugapi

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
)

// A fakeReplica answers for its gateways with a function.
type fakeReplica struct {
	inspect.Inspector
	gateways func(context.Context) error
}

func (r fakeReplica) Gateways(ctx context.Context) ([]inspect.Gateway, error) {
	return nil, r.gateways(ctx)
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestASlowQuestionStaysWithOneReplicaAndEndsWithItsCaller(t *testing.T) {
	var asked atomic.Int32
	ended := make(chan struct{}, 2)
	slow := Handler(fakeReplica{gateways: func(ctx context.Context) error {
		asked.Add(1)
		<-ctx.Done()
		ended <- struct{}{}
		return ctx.Err()
	}})
	ctx, cancel := context.WithTimeout(t.Context(), nextReplicaAfter+500*time.Millisecond)
	defer cancel()
	if _, err := Direct(serve(t, slow), serve(t, slow)).Gateways(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	<-ended
	if asked.Load() != 1 {
		t.Errorf("%d replicas were asked", asked.Load())
	}
}

func TestAQuestionPassesOverReplicasThatHangOrFail(t *testing.T) {
	hung := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	failing := Handler(fakeReplica{gateways: func(context.Context) error { return errors.New("not ready") }})
	well := Handler(fakeReplica{gateways: func(context.Context) error { return nil }})
	if _, err := Direct(serve(t, failing), serve(t, hung), serve(t, well)).Gateways(t.Context()); err != nil {
		t.Error(err)
	}
}
