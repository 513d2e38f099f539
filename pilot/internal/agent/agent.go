// Package agent is what runs beside a workload. It holds the workload's identity, lends its
// authenticated connection to Envoy or to a gRPC application, and answers for their health. A lazy
// sidecar's Envoy is served from a cache instead.
//
// Whatever can be wrong with the settings fails at once. After that the agent outlasts any outage
// of the control plane, and everything it serves stays up until Envoy has been drained.
package agent

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	securityv1 "istio.io/api/security/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/agent/dnsproxy"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/envoy"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/identity"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/probe"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/xdsproxy"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// Config holds an agent's settings.
type Config struct {
	Node         proxy.Node // of kind Sidecar, Router or Proxyless
	ControlPlane xdsproxy.Config
	RootFile     string
	CertLifetime time.Duration // zero leaves it to the CA

	Dir    string // for sockets, the bootstrap and a gRPC application's certificate
	Shared bool   // other users may use what is in Dir

	StatusAddrs []string
	Probes      probe.Table
	DNS         DNS     // used if Node.DNSCapture
	Sidecar     Sidecar // used unless the node is proxyless

	Log *slog.Logger
}

type agent struct {
	Config
	folder  folder
	metrics *prometheus.Registry
	certs   *identity.CertManager
	conn    *grpc.ClientConn
	admin   envoy.Admin
	names   dnsproxy.Table

	started   atomic.Bool // the bootstrap and all that it names are in place
	listening atomic.Bool // Envoy has been seen with its listeners
	stopping  atomic.Bool

	// Services run until the workload no longer needs them, which is after Run's context has ended.
	services *errgroup.Group
}

// Run serves the workload until ctx ends, and then drains Envoy.
func Run(ctx context.Context, config Config) error {
	a, err := newAgent(config)
	if err != nil {
		return err
	}
	defer a.conn.Close()

	needed, release := context.WithCancel(context.WithoutCancel(ctx))
	defer release()
	var running context.Context
	a.services, running = errgroup.WithContext(needed)
	err = a.serve(ctx, running)
	release()
	if failure := a.services.Wait(); failure != nil {
		return failure
	}
	return err
}

func newAgent(config Config) (a *agent, err error) {
	a = &agent{Config: config, metrics: prometheus.NewRegistry(), admin: envoy.NewAdmin(config.Sidecar.Admin)}
	a.Node.Metrics = config.Node.Kind != proxy.Proxyless
	a.admin.Gateway = config.Node.Kind.Standalone()
	a.certs, err = identity.NewCertManager(identity.Config{
		RootFile: config.RootFile, Lifetime: config.CertLifetime, Log: config.Log, Metrics: a.metrics,
	})
	if err != nil {
		return nil, err
	}
	if a.folder, err = openFolder(config.Dir, config.Shared); err != nil {
		return nil, err
	}
	if a.conn, err = xdsproxy.Dial(config.ControlPlane, a.certs.Roots); err != nil {
		return nil, err
	}
	return a, nil
}

// serve returns when the agent has been asked to stop and has drained, or as soon as running ends.
func (a *agent) serve(asked, running context.Context) error {
	if err := a.serveSocket(running, xdsSocket, xdsproxy.NewRelay(a.conn, a.Log)); err != nil {
		return err
	}
	if err := a.serveStatus(running); err != nil {
		return err
	}
	if err := a.serveDNS(running); err != nil {
		return err
	}
	a.services.Go(func() error { return a.certs.Run(running, securityv1.NewIstioCertificateServiceClient(a.conn)) })

	wanted, cancel := context.WithCancel(running)
	defer cancel()
	defer context.AfterFunc(asked, func() {
		a.stopping.Store(true)
		cancel()
	})()
	if a.Node.Kind == proxy.Proxyless {
		return a.serveProxyless(wanted)
	}
	return a.runEnvoy(wanted, running)
}

func (a *agent) serveSocket(ctx context.Context, name string, server *grpc.Server) error {
	listener, err := a.folder.listen(name)
	if err != nil {
		return err
	}
	a.serveOn(ctx, name, listener, server)
	return nil
}

func (a *agent) serveOn(ctx context.Context, name string, listener net.Listener, server *grpc.Server) {
	a.services.Go(func() error {
		defer context.AfterFunc(ctx, server.Stop)()
		if err := server.Serve(listener); ctx.Err() == nil {
			return fmt.Errorf("serve %s: %w", name, err)
		}
		return nil
	})
}

func (a *agent) logListening(flag string, address fmt.Stringer) {
	a.Log.Info("listening", "listener", flag, "address", address.String())
}
