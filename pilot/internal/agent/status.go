package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/probe"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/scrape"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// ReadyPath is the agent's readiness check.
const ReadyPath = "/healthz/ready"

// serveStatus serves what the kubelet and Prometheus ask for. None of it takes a credential.
func (a *agent) serveStatus(ctx context.Context) error {
	routes := http.NewServeMux()
	routes.Handle("GET /", a.probeForwarder())
	routes.Handle("GET /metrics", promhttp.HandlerFor(a.metrics, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET "+ReadyPath, func(w http.ResponseWriter, r *http.Request) {
		if err := a.ready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	routes.Handle("GET "+scrape.Path, a.scrapeHandler())
	for _, address := range a.StatusAddrs {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("--statusAddr: %w", err)
		}
		a.logListening("statusAddr", listener.Addr())
		server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
		if a.Node.Kind.Standalone() && listener.Addr().(*net.TCPAddr).Port == capture.HealthPort {
			// A gateway's Service publishes this port for its load balancer, and so to everyone.
			public := http.NewServeMux()
			public.Handle(ReadyPath, routes)
			server.Handler = public
		}
		a.services.Go(func() error {
			defer context.AfterFunc(ctx, func() { _ = server.Close() })()
			if err := server.Serve(listener); ctx.Err() == nil {
				return fmt.Errorf("serve %s: %w", address, err)
			}
			return nil
		})
	}
	return nil
}

// ready does not ask for a connection to the control plane: an outage there must not take every
// workload out of service.
func (a *agent) ready(ctx context.Context) error {
	material, _ := a.certs.Current()
	switch {
	case a.stopping.Load():
		return errors.New("shutting down")
	case !a.started.Load():
		return errors.New("no certificate yet: the agent's log says why")
	case time.Now().After(material.Expires):
		return errors.New("the certificate has expired: the agent's log says why")
	case a.Node.DNSCapture && !a.names.Synced():
		return errors.New("the mesh's DNS names have not arrived yet")
	case a.Node.Kind == proxy.Proxyless:
		return nil
	}
	if err := a.admin.Ready(ctx); err != nil {
		return err
	}
	return a.checkListeners(ctx)
}

// checkListeners asks for only the listeners that all of a sidecar's traffic passes. Any other may be
// faulty through an object of another namespace, which must not keep this pod out of service.
//
// One success is enough, since Envoy keeps a listener when it rejects a change to it.
func (a *agent) checkListeners(ctx context.Context) error {
	if a.Node.Kind != proxy.Sidecar || a.listening.Load() {
		return nil
	}
	var needed []string
	if a.Node.Interception == proxy.Redirect {
		needed = []string{"virtualInbound", "virtualOutbound"}
	}
	if err := a.admin.HasListeners(ctx, needed...); err != nil {
		return err
	}
	a.listening.Store(true)
	return nil
}

// probeForwarder reaches the application as Envoy does, so that a probe passes where a request would.
func (a *agent) probeForwarder() probe.Forwarder {
	forwarder := probe.Forwarder{Table: a.Probes, Target: a.Node.IPs[0]}
	if a.Node.Kind != proxy.Proxyless && a.Node.Interception == proxy.Redirect {
		forwarder.Source = netip.MustParseAddr(capture.InboundSourceV4)
		if forwarder.Target.Is6() {
			forwarder.Source = netip.MustParseAddr(capture.InboundSourceV6)
		}
	}
	return forwarder
}
