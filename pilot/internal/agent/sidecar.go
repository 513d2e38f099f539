package agent

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"

	"github.com/fairway-mesh/fairway/pilot/internal/agent/envoy"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/scrape"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/sds"
	"github.com/fairway-mesh/fairway/pilot/internal/bootstrap"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// Sidecar says how to run Envoy.
type Sidecar struct {
	Process         envoy.Process // its Bootstrap is the agent's to set, and its Env is added to the agent's own
	Admin           netip.AddrPort
	StateOfTheWorld bool
	Lazy            bool // give Envoy only what it calls
	MaxHeap         uint64
	Drain           envoy.DrainTimes
	Stats           proxy.StatsMatcher
	Scrape          []scrape.Target // the application's own metrics
}

// runEnvoy drains and stops Envoy when wanted ends, and stops it at once when running does.
func (a *agent) runEnvoy(wanted, running context.Context) error {
	process, err := a.prepareEnvoy()
	if err != nil {
		return err
	}
	if err := a.serveSocket(running, sdsSocket, sds.NewServer(a.certs, a.Log)); err != nil {
		return err
	}
	if a.Sidecar.Lazy {
		if err := a.serveLazily(running); err != nil {
			return err
		}
	}
	// Without a certificate Envoy could serve nothing, and its complaints would bury the reason.
	if !a.certs.Await(wanted) {
		return nil
	}
	alive, stop := context.WithCancel(running)
	defer stop()
	a.services.Go(func() error {
		defer stop()
		<-wanted.Done()
		if alive.Err() == nil {
			a.admin.Drain(alive, a.Sidecar.Drain, a.Log)
		}
		return nil
	})
	a.started.Store(true)
	return process.Run(alive)
}

func (a *agent) prepareEnvoy() (envoy.Process, error) {
	process := a.Sidecar.Process
	process.Bootstrap = a.folder.path(envoyBootstrap)
	if _, err := exec.LookPath(process.Binary); err != nil {
		return process, fmt.Errorf("find Envoy (--envoy): %w", err)
	}
	node, socket := a.Node, xdsSocket
	if a.Sidecar.Lazy {
		socket = cacheSocket
	}
	node.Tracing.InEnvironment, process.Env = true, describe(node, append(os.Environ(), process.Env...))
	document, err := bootstrap.Envoy{
		Node:            node,
		XDS:             bootstrap.Server{Socket: a.folder.path(socket)},
		StateOfTheWorld: a.Sidecar.StateOfTheWorld,
		SDSSocket:       a.folder.path(sdsSocket),
		Admin:           a.Sidecar.Admin,
		MaxHeap:         a.Sidecar.MaxHeap,
	}.JSON()
	if err != nil {
		return process, err
	}
	return process, a.folder.write(envoyBootstrap, document)
}
