package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
)

// Hostile are proxies that misbehave: a third each stop reading, reject everything, and reconnect in a loop.
type Hostile struct {
	Fleet
	// Reform makes them behave. Those that rejected something reconnect, as nothing else brings it back.
	Reform func()
}

const reconnectEvery = 250 * time.Millisecond

// ConnectHostile returns once the proxies have their configuration and have begun to misbehave.
func ConnectHostile(t testing.TB, all []xdstest.Options) Hostile {
	t.Helper()
	var rejecting atomic.Bool
	third := len(all) / 3
	for i := range all[:third] {
		all[i].Inspect = func(xdstest.Response, xdstest.Config) error {
			if rejecting.Load() {
				return errors.New("this proxy rejects everything")
			}
			return nil
		}
	}
	for i := range all[2*third:] { // so that the server soon feels it
		all[2*third+i].Dial = append(slices.Clip(all[2*third+i].Dial), grpc.WithStaticStreamWindowSize(64<<10))
	}
	f := Connect(t, all)
	f.Await(t, nil)
	rejecters, loopers, stallers := f[:third], f[third:2*third], f[2*third:]

	rejecting.Store(true)
	for _, p := range stallers {
		p.Stall()
	}
	ctx, cancel := context.WithCancel(t.Context())
	var looping sync.WaitGroup
	looping.Go(func() {
		for turn := 0; ctx.Err() == nil && third > 0; turn++ {
			loopers[turn%third].Reconnect("")
			time.Sleep(reconnectEvery / time.Duration(third))
		}
	})
	t.Cleanup(looping.Wait)
	return Hostile{Fleet: f, Reform: func() {
		cancel()
		looping.Wait()
		rejecting.Store(false)
		for _, p := range rejecters {
			p.Reconnect("")
		}
		for _, p := range stallers {
			p.Resume()
		}
	}}
}
