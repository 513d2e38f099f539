package discovery

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
)

// shutdownGrace is how long calls that are under way may take to finish.
const shutdownGrace = 10 * time.Second

// listen adds a task that serves the address of a flag, unless that is empty. Stop must make
// serve return, gracefully until its context ends.
func (s *server) listen(flag, address string, serve func(net.Listener) error, stop func(context.Context)) error {
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	s.log.Info("listening", "listener", flag, "address", listener.Addr().String())
	s.listeners = append(s.listeners, listener)
	s.tasks = append(s.tasks, func(ctx context.Context) error {
		ended := make(chan error, 1)
		go func() { ended <- serve(listener) }()
		select {
		case err := <-ended:
			return fmt.Errorf("serving --%s: %w", flag, err)
		case <-ctx.Done():
		}
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		stop(grace)
		<-ended
		return nil
	})
	return nil
}

func (s *server) closeListeners() {
	for _, listener := range s.listeners {
		listener.Close()
	}
}

// newGRPCServer returns a gRPC server that serves xDS.
func (s *server) newGRPCServer(options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append(s.xds.ServerOptions(), options...)...)
	s.xds.Register(server)
	return server
}

func (s *server) serveGRPC(flag, address string, server *grpc.Server) error {
	return s.listen(flag, address, server.Serve, func(grace context.Context) {
		defer context.AfterFunc(grace, server.Stop)()
		s.xds.Shutdown()
		server.GracefulStop()
	})
}

// serveHTTP serves over TLS, if it is given a config for that.
func (s *server) serveHTTP(flag, address string, handler http.Handler, config *tls.Config) error {
	server := &http.Server{
		Handler: handler, TLSConfig: config, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.log.With("listener", flag).Handler(), slog.LevelWarn),
	}
	serve := server.Serve
	if config != nil {
		serve = func(listener net.Listener) error { return server.ServeTLS(listener, "", "") }
	}
	return s.listen(flag, address, serve, func(grace context.Context) {
		if server.Shutdown(grace) != nil {
			server.Close()
		}
	})
}
