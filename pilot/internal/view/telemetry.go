package view

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/telemetry"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/observe"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// Telemetry is what a proxy reports, by side. Equal settings are the same pointer.
type Telemetry struct {
	Client *observe.Telemetry
	Server *observe.Telemetry // nil for a gateway
}

// TelemetryOf returns that of a workload's Envoy.
func (v *Views) TelemetryOf(c *incr.Ctx, node *proxy.Node, w *aggregate.Workload) Telemetry {
	levels := telemetry.For(c, v.Store, w)
	on := func(side telemetry.Side) *observe.Telemetry { return v.TelemetryOn(c, node, levels, side) }
	if node.Kind == proxy.Router {
		return Telemetry{Client: on(telemetry.Gateway)}
	}
	return Telemetry{Client: on(telemetry.Client), Server: on(telemetry.Server)}
}

// TelemetryOn returns what some levels come to on one side of an Envoy.
func (v *Views) TelemetryOn(c *incr.Ctx, node *proxy.Node, levels telemetry.Levels, side telemetry.Side) *observe.Telemetry {
	settings := telemetry.Resolve(c, v.Store, levels, side)
	settings.Tracing = settings.Tracing.Of(node, v.Config)
	if !node.Metrics {
		settings.Metrics = telemetry.Metrics{Disabled: true}
	}
	return v.telemetry.Get(c, settings)
}

// Services returns the providers that either side calls, in a new slice.
func (t Telemetry) Services() []meshconfig.ProviderService {
	if t.Server == nil {
		return slices.Clone(t.Client.Services)
	}
	return slices.Concat(t.Client.Services, t.Server.Services)
}

func (v *Views) translateTelemetry(_ *incr.Ctx, settings telemetry.Settings) *observe.Telemetry {
	return observe.New(v.Config, settings)
}
