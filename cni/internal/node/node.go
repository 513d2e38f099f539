// Package node is fairway-node: it wires the node agent's parts together, and starts and stops them
// in the order that keeps pods from running uncaptured.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fairway-mesh/fairway/cni/internal/agentapi"
	"github.com/fairway-mesh/fairway/cni/internal/cluster"
	"github.com/fairway-mesh/fairway/cni/internal/enrol"
	"github.com/fairway-mesh/fairway/cni/internal/install"
	"github.com/fairway-mesh/fairway/cni/internal/probes"
	"github.com/fairway-mesh/fairway/cni/internal/rootsock"
	"github.com/fairway-mesh/fairway/cni/internal/zds"
	"github.com/fairway-mesh/fairway/internal/kubeclient"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

type agent struct {
	settings
	log     *slog.Logger
	metrics *prometheus.Registry

	installation *cluster.Installation
	pods         *cluster.Pods
	installer    *install.Installer
	probes       *probes.Set
	ztunnel      *zds.Server
	enroller     *enrol.Enroller

	socket atomic.Pointer[os.FileInfo] // ztunnel's, while the agent listens on it
}

func run(ctx context.Context, s settings, log *slog.Logger) error {
	lock, err := lockNode(s.runDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	host, err := netns.Current()
	if err != nil {
		return err
	}
	defer host.Close()
	a, err := newAgent(s, host, log)
	if err != nil {
		return err
	}

	tasks, running := errgroup.WithContext(ctx)
	tasks.Go(func() error { return a.serveHTTP(running) })
	tasks.Go(func() error { return a.pods.Watch(running, a.enroller.Changed) })
	tasks.Go(func() error { return a.start(running, tasks) })
	if err := tasks.Wait(); ctx.Err() == nil {
		return err
	}
	return a.leaveIfRemoved(context.WithoutCancel(ctx))
}

// lockNode keeps a second agent from taking over the first one's sockets and files.
func lockNode(runDir string) (*os.File, error) {
	if err := os.MkdirAll(runDir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(runDir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("another fairway-node is running on this node: locking %s: %w", runDir, err), dir.Close())
	}
	return dir, nil
}

func newAgent(s settings, host *netns.Namespace, log *slog.Logger) (*agent, error) {
	kubeclient.RouteLogs(log)
	config, err := kubeclient.Config(s.kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	// They are one and the same, unless the agent's pod lacks hostNetwork.
	hostNetworks := []netns.ID{host.ID()}
	if first, err := netns.Open(filepath.Join(s.procDir, "1", "ns", "net")); err == nil {
		hostNetworks = append(hostNetworks, first.ID())
		first.Close()
	}

	a := &agent{
		settings: s, log: log, metrics: prometheus.NewRegistry(),
		installation: &cluster.Installation{Config: config, Client: client, Namespace: s.scope.Namespace},
		pods:         cluster.NewPods(client, s.nodeName),
		probes:       probes.New(host),
		ztunnel:      zds.NewServer(log),
	}
	a.installer = install.New(s.installOptions(), log, a.metrics)
	a.enroller = enrol.New(enrol.Options{
		Scope: a.currentScope, OtherAgent: a.otherAgent, DNS: s.ambientDNS, ProcDir: s.procDir, HostNetworks: hostNetworks,
		Pods: a.pods, Ztunnel: a.ztunnel, Probes: a.probes, Log: log, Metrics: a.metrics,
	})
	return a, nil
}

// start adds the remaining tasks, each once it is safe.
func (a *agent) start(ctx context.Context, tasks *errgroup.Group) error {
	task := func(run func(context.Context)) { tasks.Go(func() error { run(ctx); return nil }) }

	if !a.pods.AwaitSync(ctx) {
		return nil
	}
	if err := a.enroller.Recover(ctx); err != nil {
		return err
	}
	if a.scope.Ambient {
		task(a.serveZtunnels)
	}
	listener, err := rootsock.Listen("unix", agentSocket(a.runDir))
	if err != nil {
		return err
	}
	task(func(ctx context.Context) {
		rootsock.Serve(ctx, listener, func(conn *net.UnixConn) { agentapi.Answer(ctx, conn, a.enroller.Handle) })
	})
	task(a.enroller.Run)

	renewIn := a.renewCredentials(ctx)
	task(func(ctx context.Context) {
		for sleep(ctx, renewIn) {
			renewIn = a.renewCredentials(ctx)
		}
	})
	task(a.installer.Run)
	task(a.liftStartupTaint)
	return nil
}
