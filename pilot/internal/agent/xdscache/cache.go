// Package xdscache stands between a lazy sidecar's Envoy and the control plane. It keeps all that the control
// plane sends, and serves Envoy from that, so no call waits for the control plane or needs it to be up.
//
// The control plane still learns how Envoy stands: a response is acknowledged only once Envoy has taken its share
// of it, and Envoy's rejections are reported.
package xdscache

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc"

	"github.com/fairway-mesh/fairway/internal/xdsrelay"
	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/xds"
)

// A Cache serves one Envoy.
type Cache struct {
	log      *slog.Logger
	ads      *xds.Server
	attached chan struct{} // closed when Envoy first connects
	progress chan struct{} // there may be something to tell the control plane

	mu        sync.Mutex   // never held across I/O
	node      *corev3.Node // Envoy's
	envoy     *xds.Stream  // nil while it is not connected
	loader    *lazy.Loader
	sent      xds.Snapshot // by the control plane
	filled    bool         // sent is whole
	published *xds.Snapshot
	hangUp    func() // ends the stream to the control plane
}

// New returns an empty cache. Envoy will itself listen on the Unix socket of that path.
func New(replaySocket string, log *slog.Logger) *Cache {
	c := &Cache{log: log, loader: lazy.NewLoader(replaySocket), attached: make(chan struct{}), progress: make(chan struct{}, 1), hangUp: func() {}}
	c.ads = xds.NewServer(provider{c}, xds.Options{Logger: log, Referenced: []string{jwtauthn.ExtensionType}})
	return c
}

// NewServer returns a server for Envoy to connect to, by delta xDS.
func (c *Cache) NewServer() *grpc.Server {
	server := grpc.NewServer(c.ads.ServerOptions()...)
	c.ads.Register(server)
	return server
}

type provider struct{ *Cache }

func (c provider) Attach(ctx context.Context, envoy *xds.Stream) (detach func(), err error) {
	hooks := xdsrelay.HooksFrom(ctx)
	// Envoy asks for a cluster once, so one that does not exist yet must be sent when it does.
	envoy.Await(xds.ClusterType)
	envoy.OnDemand(xds.ClusterType, func(names []string, _ bool) {
		c.change(func() { c.loader.Ask(names) })
	})
	hooks.OnProgress(func() {
		c.change(func() {
			if c.envoy == envoy {
				c.loader.Observe(lazy.Envoy{VerdictOn: hooks.VerdictOn, Names: envoy.Names})
			}
		})
	})
	c.change(func() {
		if c.node == nil {
			c.node = envoy.Node()
			close(c.attached)
		}
		if c.envoy != nil {
			c.envoy.Close(errors.New("this socket serves one Envoy, and another has connected"))
		}
		c.envoy, c.published = envoy, nil
	})
	return func() {
		c.change(func() {
			if c.envoy == envoy {
				c.envoy = nil
				c.hangUp() // the next stream shows as pending until Envoy is back
			}
		})
	}, nil
}

// change runs edit under the lock, and passes on what follows from it. The times are when the control plane
// saw the causes, by which it traces a rejection.
func (c *Cache) change(edit func(), times ...time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	c.passOn(times)
}

func (c *Cache) passOn(times []time.Time) {
	if c.envoy != nil && c.filled {
		if snapshot := c.loader.Snapshot(); c.published == nil || !snapshot.Equal(*c.published) {
			c.published = &snapshot
			c.publish(snapshot, times)
		}
	}
	select {
	case c.progress <- struct{}{}:
	default:
	}
}

func (c *Cache) publish(snapshot xds.Snapshot, times []time.Time) {
	if len(times) == 0 {
		c.envoy.Publish(snapshot)
	}
	for _, at := range times {
		c.envoy.Publish(snapshot.At(at))
	}
}
