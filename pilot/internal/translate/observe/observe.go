// Package observe translates a proxy's telemetry settings into Envoy's access logs and tracers. Its
// functions are pure.
package observe

import (
	"slices"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/telemetry"
	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
)

// Telemetry is the parts that every filter chain with some settings has. They are shared, and never change.
type Telemetry struct {
	telemetry.Settings

	HTTPLogs, TCPLogs []*accesslogv3.AccessLog
	LogsOnConnect     bool                                 // TCPLogs expect a connection when it reaches its server too
	Tracer            *hcmv3.HttpConnectionManager_Tracing // nil without tracing
	RequestID         *hcmv3.RequestIDExtension            // nil for Envoy's default

	// Services are those whose clusters these parts name.
	Services []meshconfig.ProviderService
}

// New translates settings.
func New(mesh *meshconfig.Config, settings telemetry.Settings) *Telemetry {
	return build(mesh, settings, connectionSample(settings.Side))
}

// BehindTunnel returns a server's for the connections that come out of a tunnel, and so have no certificate.
func (t *Telemetry) BehindTunnel(mesh *meshconfig.Config) *Telemetry {
	sample := connectionSample(t.Side)
	sample.Principal, sample.Subject = hbone.Peer, hbone.PeerWorkload
	return build(mesh, t.Settings, sample)
}

func build(mesh *meshconfig.Config, settings telemetry.Settings, sample istiostats.Sample) *Telemetry {
	t := &Telemetry{Settings: settings}
	var logs []*accesslogv3.AccessLog
	for log := range settings.AccessLogs.All() {
		logs = append(logs, accessLog(log))
		t.calls(log.Provider)
	}
	t.HTTPLogs, t.TCPLogs = slices.Clip(logs), slices.Clip(logs)
	t.addStats(sample)
	if tracing := settings.Tracing; tracing.Provider != nil {
		t.Tracer, t.RequestID = tracer(mesh, tracing, settings.Side), requestID(tracing)
		t.calls(tracing.Provider)
	}
	return t
}

func (t *Telemetry) calls(p *meshconfig.Provider) {
	if p.Service != (meshconfig.ProviderService{}) {
		t.Services = append(t.Services, p.Service)
	}
}
