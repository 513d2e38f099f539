package agent

import (
	"context"
	"errors"

	"github.com/fairway-mesh/fairway/pilot/internal/agent/xdscache"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/xdsproxy"
)

// serveLazily serves Envoy from a cache. If the control plane cannot fill that, as after a rollback, Envoy is
// joined to it directly for the rest of the agent's life.
func (a *agent) serveLazily(ctx context.Context) error {
	listener, err := a.folder.listen(cacheSocket)
	if err != nil {
		return err
	}
	cache := xdscache.New(a.folder.path(replaySocket), a.Log)
	server := cache.NewServer()
	caching, stop := context.WithCancel(ctx)
	a.serveOn(caching, cacheSocket, listener, server)
	a.services.Go(func() error {
		err := cache.Follow(ctx, a.conn)
		stop()
		if !errors.Is(err, xdscache.ErrUnsupported) {
			return err
		}
		a.Log.Warn("Envoy gets its whole configuration from now on", "reason", err)
		server.Stop()
		_ = listener.Close() // which removes the socket, unless that has happened
		return a.serveSocket(ctx, cacheSocket, xdsproxy.NewRelay(a.conn, a.Log))
	})
	return nil
}
