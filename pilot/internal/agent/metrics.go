package agent

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/scrape"
	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

func (a *agent) scrapeHandler() http.Handler {
	a.metrics.MustRegister(istiostats.Build("proxy"))
	config := scrape.Config{
		Matcher: a.Sidecar.Stats, Self: a.self,
		Targets: a.Sidecar.Scrape, Dial: a.dialApplication, Metrics: a.metrics, Log: a.Log,
	}
	if a.Node.Kind != proxy.Proxyless {
		config.Envoy = a.admin.Open
	}
	handler := scrape.NewHandler(config)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// As in Istio, this port is for those who scrape the application by themselves.
		if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok && local.Port == capture.MetricsPort {
			handler.ServeProxy(w, r)
		} else {
			handler.ServeMerged(w, r)
		}
	})
}

// self describes the workload as its certificate does, so that both reporters give it the same labels.
// The agent's flags stand in where the CA knows no pod.
func (a *agent) self() (self istiostats.Peer) {
	material, _ := a.certs.Current()
	if block, _ := pem.Decode(material.Chain); block != nil {
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil && len(leaf.URIs) > 0 {
			self = istiostats.PeerOf(leaf.URIs[0].String(), leaf.Subject.String())
		}
	}
	if self.Name == "" {
		name := a.Node.Name
		if hash := a.Node.Labels["pod-template-hash"]; hash != "" {
			name, _, _ = strings.Cut(name, "-"+hash)
		}
		self.Workload = istiostats.WorkloadOf(cmp.Or(self.Cluster, a.Node.Cluster), a.Node.Namespace, name, a.Node.Labels)
	}
	return self
}

// dialApplication tries loopback, as Istio does, and then the address at which Prometheus found the
// application before it had a sidecar.
func (a *agent) dialApplication(ctx context.Context, port uint16) (net.Conn, error) {
	for _, loopback := range a.Node.Families().Pick(netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()) {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(loopback, port).String()); err == nil {
			return conn, nil
		}
	}
	forwarder := a.probeForwarder()
	return forwarder.Dial(ctx, netip.AddrPortFrom(forwarder.Target, port).String())
}
