package xdscache

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"

	"github.com/fairway-mesh/fairway/internal/xdsrelay"
	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/xds"
)

const (
	firstRetry = 250 * time.Millisecond
	maxRetry   = 5 * time.Second
)

// ErrUnsupported says that the control plane is of a release without lazy sidecars.
var ErrUnsupported = errors.New("the control plane does not serve lazy sidecars")

// Follow keeps the cache filled until ctx ends, through any outage. Its only error is [ErrUnsupported].
// The cache serves nobody once it has returned.
func (c *Cache) Follow(ctx context.Context, conn grpc.ClientConnInterface) error {
	defer c.ads.Shutdown()
	select {
	case <-ctx.Done():
		return nil
	case <-c.attached:
	}
	var expiring sync.WaitGroup
	defer expiring.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	expiring.Go(func() { c.expire(ctx) })
	for retry := firstRetry; ; retry = min(2*retry, maxRetry) {
		started := time.Now()
		err := c.subscribe(ctx, discoveryv3.NewAggregatedDiscoveryServiceClient(conn))
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, ErrUnsupported):
			return err
		case time.Since(started) > maxRetry:
			retry = firstRetry
		}
		c.log.Warn("xDS stream ended", "error", err)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retry/2 + rand.N(retry/2)):
		}
	}
}

func (c *Cache) expire(ctx context.Context) {
	for ticks := time.Tick(lazy.RebuildInterval); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			c.change(func() { c.loader.Expire(now) })
		}
	}
}

// An upstream is one stream to the control plane.
type upstream struct {
	*Cache
	stream discoveryv3.AggregatedDiscoveryService_DeltaAggregatedResourcesClient

	owed map[string]string // under the cache's lock: by type, the nonce that is yet to be acknowledged
	told told              // belongs to the sending goroutine
}

func (c *Cache) subscribe(ctx context.Context, client discoveryv3.AggregatedDiscoveryServiceClient) error {
	var sending sync.WaitGroup
	defer sending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.DeltaAggregatedResources(ctx)
	if err != nil {
		return err
	}
	c.mu.Lock()
	held := c.sent
	c.hangUp = cancel
	c.mu.Unlock()
	u := &upstream{Cache: c, stream: stream, owed: map[string]string{}, told: told{reports: map[string]string{}}}
	sending.Go(func() { u.send(ctx, held) })
	return u.receive(held)
}

// send ends at the first failure, for which receive gets the reason.
func (u *upstream) send(ctx context.Context, held xds.Snapshot) {
	node := proxy.AsLazy(u.node)
	for _, typeURL := range lazy.Types {
		request := &discoveryv3.DeltaDiscoveryRequest{Node: node, TypeUrl: typeURL, ResourceNamesSubscribe: []string{"*"}}
		request.InitialResourceVersions = make(map[string]string, held.Get(typeURL).Len())
		for name, r := range held.Get(typeURL).All() {
			request.InitialResourceVersions[name] = r.Version()
		}
		if node = nil; u.stream.Send(request) != nil {
			return
		}
	}
	for {
		for _, request := range u.news() {
			if u.stream.Send(request) != nil {
				return
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-u.progress:
		}
	}
}

// receive takes responses into the cache, each time that they add up to a whole snapshot.
func (u *upstream) receive(draft xds.Snapshot) error {
	unanswered, nonces, received := map[string]bool{}, map[string]string{}, 0
	for _, typeURL := range lazy.Types {
		unanswered[typeURL] = true
	}
	for {
		response, err := u.stream.Recv()
		if err != nil {
			return err
		}
		mark, ok := xdsrelay.ParseMark(response.GetSystemVersionInfo())
		if !ok {
			return ErrUnsupported
		}
		typeURL := response.GetTypeUrl()
		draft, nonces[typeURL] = draft.With(typeURL, applied(draft.Get(typeURL), response)), response.GetNonce()
		received += len(response.GetResources())
		if delete(unanswered, typeURL); mark.More || len(unanswered) > 0 {
			continue
		}
		from, to := mark.Changed.Times()
		u.change(func() {
			u.sent, u.filled = draft, true
			u.loader.Update(draft, time.Now())
			maps.Copy(u.owed, nonces)
		}, from, to)
		if received >= manyResources {
			shrinkHeap()
		}
		clear(nonces)
		received = 0
	}
}

func applied(set xds.Set, response *discoveryv3.DeltaDiscoveryResponse) xds.Set {
	edited, typeURL := set.Edit(), ""
	for _, r := range response.GetResources() {
		if own := r.GetResource().GetTypeUrl(); own != typeURL { // so that they share one string
			typeURL = own
		}
		edited.Put(xds.Received(typeURL, r.GetName(), r.GetVersion(), r.GetResource().GetValue()))
	}
	for _, name := range response.GetRemovedResources() {
		edited.Delete(name)
	}
	return edited.Set()
}
