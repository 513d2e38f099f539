package xdstest

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc"

	"github.com/fairway-mesh/fairway/xds"
)

// retryAfter is the pause between the end of a stream and the next.
const retryAfter = 100 * time.Millisecond

// Options describe a Client.
type Options struct {
	Address string
	Node    *corev3.Node
	Variant xds.Variant // delta by default
	Dial    []grpc.DialOption
	// Subscribe lists names by type URL, where none means the wildcard. The default is Envoy's: all
	// clusters and listeners. A client that names only listeners goes on as gRPC does, to their
	// routes, those routes' clusters, and endpoints.
	Subscribe map[string][]string
	// Inspect sees each response, and what is held before it, under the client's lock. An error is
	// sent as a NACK, and the response is dropped.
	Inspect func(r Response, held Config) error
	// SkipWarming has a changed cluster make do with the endpoints that the client holds.
	SkipWarming bool
}

// Stats count what a client has been through.
type Stats struct {
	Streams, Responses, Resources, Removals, Bytes, Rejected int
	LastError                                                error // why the last stream ended, unless the client ended it
}

// A Client keeps a stream open until it is closed. What it holds survives a reconnect.
type Client struct {
	options Options
	stop    func()
	queued  chan struct{} // the outbox may have something

	mu        sync.Mutex
	proxy     proxy
	address   string
	drop      context.CancelFunc // ends the current stream
	resumed   chan struct{}      // set while stalled
	stats     Stats
	goals     []goal
	violation error
}

// Connect starts a client that lasts as long as the test. The test fails if the server breaks the protocol.
func Connect(t testing.TB, options Options) *Client {
	t.Helper()
	c := Start(options)
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("client %s: %v", options.Node.GetId(), err)
		}
	})
	return c
}

// Start is Connect for a client that the caller closes.
func Start(options Options) *Client {
	options.Variant = cmp.Or(options.Variant, xds.Delta)
	if options.Subscribe == nil {
		options.Subscribe = map[string][]string{xds.ClusterType: nil, xds.ListenerType: nil}
	}
	c := &Client{options: options, address: options.Address, drop: func() {}, queued: make(chan struct{}, 1)}
	c.proxy = proxy{variant: options.Variant, skipWarming: options.SkipWarming, held: Config{}, watches: map[string]*watch{}, warming: map[string]bool{}}
	for typeURL, names := range options.Subscribe {
		c.proxy.watch(typeURL).wildcard = len(names) == 0
		c.proxy.resubscribe(typeURL, names, nil)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	c.stop = func() { cancel(); running.Wait() }
	running.Go(func() { c.run(ctx) })
	return c
}

// Close ends the client for good, and returns the server's first breach of the protocol, if any.
func (c *Client) Close() error {
	c.stop()
	return c.violation
}

// Subscribe adds names to the subscription.
func (c *Client) Subscribe(typeURL string, names ...string) {
	c.change(func() { c.proxy.resubscribe(typeURL, names, nil) })
}

// Unsubscribe undoes Subscribe.
func (c *Client) Unsubscribe(typeURL string, names ...string) {
	c.change(func() { c.proxy.resubscribe(typeURL, nil, names) })
}

// Reconnect drops the connection and at once opens another, stating the versions that the client
// holds. An empty address means the same server.
func (c *Client) Reconnect(address string) {
	c.change(func() {
		c.address = cmp.Or(address, c.address)
		c.drop()
		c.proxy.open()
	})
}

// Stall stops reading, until Resume.
func (c *Client) Stall() {
	c.change(func() { c.resumed = cmp.Or(c.resumed, make(chan struct{})) })
}

// Resume undoes Stall.
func (c *Client) Resume() {
	c.change(func() {
		if c.resumed != nil {
			close(c.resumed)
			c.resumed = nil
		}
	})
}

// Held returns a copy of what the client holds.
func (c *Client) Held() Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.proxy.held.clone()
}

// Stats returns the totals so far.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

func (c *Client) change(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
	c.checkGoals()
	select {
	case c.queued <- struct{}{}:
	default:
	}
}

func (c *Client) run(ctx context.Context) {
	for ctx.Err() == nil {
		var address string
		streamCtx, drop := context.WithCancel(ctx)
		c.change(func() {
			address, c.drop = c.address, drop
			c.stats.Streams++
			c.proxy.open()
		})
		if err := c.serve(streamCtx, address); streamCtx.Err() == nil {
			c.change(func() {
				c.stats.LastError = err
				c.proxy.open()
			})
		}
		select {
		case <-streamCtx.Done():
		case <-time.After(retryAfter):
		}
		drop()
	}
}

func (c *Client) serve(ctx context.Context, address string) error {
	stream, err := Open(ctx, address, c.options.Variant, c.options.Dial...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer stream.Close()
	defer cancel()
	sending.Go(func() { c.send(ctx, stream) })
	for {
		r, err := stream.Recv()
		if err != nil {
			return err
		}
		c.awaitResumption(ctx)
		c.change(func() {
			if err = ctx.Err(); err == nil {
				err = c.receive(r)
				c.violation = cmp.Or(c.violation, err)
			}
		})
		if err != nil {
			return err
		}
	}
}

func (c *Client) send(ctx context.Context, stream *Stream) {
	for node := c.options.Node; ; {
		select {
		case <-ctx.Done():
			return
		case <-c.queued:
		}
		c.mu.Lock()
		requests := c.proxy.outbox
		if c.proxy.outbox = nil; ctx.Err() != nil {
			requests = nil // they were meant for the next stream, which makes its own
		}
		c.mu.Unlock()
		for _, r := range requests {
			if r.Node, node = node, nil; stream.Send(r) != nil {
				return // Recv gives the reason
			}
		}
	}
}

func (c *Client) awaitResumption(ctx context.Context) {
	c.mu.Lock()
	resumed := c.resumed
	c.mu.Unlock()
	if resumed != nil {
		select {
		case <-resumed:
		case <-ctx.Done():
		}
	}
}

func (c *Client) receive(r Response) error {
	c.stats.Responses++
	c.stats.Resources += len(r.Resources)
	c.stats.Removals += len(r.Removed)
	c.stats.Bytes += r.Size
	if err := c.proxy.check(r); err != nil {
		return errors.New("the server sent " + err.Error())
	}
	if c.options.Inspect != nil {
		if reason := c.options.Inspect(r, c.proxy.held); reason != nil {
			c.stats.Rejected++
			c.proxy.reject(r, reason)
			return nil
		}
	}
	return c.proxy.accept(r)
}
