// Package discovery puts a control plane together from its parts, and runs it. Each file adds one
// part: its flags, its listeners, its goroutines and what readiness has to wait for.
package discovery

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/pilot/internal/ca"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/leader"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry/multicluster"
	"github.com/fairway-mesh/fairway/xds"
)

// A server is a control plane that is being put together.
type server struct {
	Options
	log     *slog.Logger
	metrics *prometheus.Registry

	cluster     *rest.Config           // nil without one
	remotes     *multicluster.Clusters // likewise
	feed        *feed.Feed
	sourceOrder []string
	config      *meshconfig.Watcher
	mesh        *mesh.Mesh
	xds         *xds.Server
	monitoring  *http.ServeMux

	// These are nil without a cluster.
	authority   *ca.Authority
	serving     *ca.ServingCertificate
	elector     *leader.Elector
	controllers []controller.Controller // the leader's

	tasks     []func(context.Context) error // each runs until its context ends
	gates     []<-chan struct{}             // it is ready once all are closed
	listeners []net.Listener
}

// Run serves until ctx ends or a part fails, and returns once every part has stopped.
func Run(ctx context.Context, options Options, log *slog.Logger) error {
	s := &server{Options: options, log: log, metrics: prometheus.NewRegistry(), monitoring: http.NewServeMux()}
	defer s.closeListeners()
	for _, step := range []func() error{
		s.complete,
		s.addSources,
		s.addRemoteClusters,
		s.addMesh,
		s.addRevisions,
		s.addGatewaySources,
		s.addKeySource,
		s.addXDS,
		s.addCA,
		s.addSecureGRPC,
		s.addControllers,
		s.addGatewayController,
		s.addWebhooks,
		s.addElection,
		s.addDebugAPI,
		s.addHTTP,
	} {
		if err := step(); err != nil {
			return err
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, task := range append(s.tasks, s.announce) {
		group.Go(func() error { return task(ctx) })
	}
	return group.Wait()
}

func (s *server) meshDefaults() *meshconfig.Config {
	return meshconfig.Default(s.Namespace, s.Domain).WithLimits(s.Limits)
}

func (s *server) addMesh() (err error) {
	if s.config, err = meshconfig.NewWatcher(s.MeshConfig, s.meshDefaults(), s.log); err != nil {
		return err
	}
	s.mesh = mesh.New(s.config.Current(), mesh.Options{
		LocalCluster: s.ClusterID, Domain: s.Domain, SourceOrder: s.sourceOrder, ZtunnelAccount: s.TrustedNodeAccount,
		Revision: s.Revision, FetchesCredentials: s.cluster != nil, Handover: mesh.DefaultHandover, Logger: s.log, Metrics: s.metrics,
	})
	s.gates = append(s.gates, s.mesh.Ready())
	s.tasks = append(s.tasks, s.config.Run, s.logProviders,
		func(ctx context.Context) error { return s.mesh.Run(ctx, s.feed, s.config) },
		func(ctx context.Context) error { return s.mesh.RunSelfChecks(ctx, s.SelfCheckInterval) },
	)
	return nil
}

func (s *server) addXDS() error {
	s.xds = xds.NewServer(s.mesh, xds.Options{Logger: s.log, Metrics: s.metrics, Referenced: mesh.Referenced, MaxConnectionAge: s.MaxConnectionAge})
	return s.serveGRPC("grpcAddr", s.GRPCAddr, s.newGRPCServer())
}

// announce logs when the control plane turns ready, and when it begins to stop.
func (s *server) announce(ctx context.Context) error {
	defer s.log.Info("shutting down")
	if await(ctx, s.gates...) {
		s.log.Info("ready", "version", release.Version)
		debug.FreeOSMemory() // the first listings leave as much garbage as config
	}
	<-ctx.Done()
	return nil
}

// await reports whether all the gates close before ctx ends.
func await(ctx context.Context, gates ...<-chan struct{}) bool {
	for _, gate := range gates {
		select {
		case <-gate:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
