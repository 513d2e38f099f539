package telemetry

import (
	"slices"

	telemetryv1 "istio.io/api/telemetry/v1alpha1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Side is the part that a proxy has in a request.
type Side uint8

// The sides. A gateway takes the rules for clients, and a waypoint those for servers.
const (
	Client Side = iota
	Server
	Gateway
	Waypoint
)

func (s Side) matches(mode telemetryv1.WorkloadMode) bool {
	return mode == telemetryv1.WorkloadMode_CLIENT_AND_SERVER || (mode == telemetryv1.WorkloadMode_SERVER) == (s == Server || s == Waypoint)
}

// Settings say what a proxy reports on one side. They name no object, so proxies that get the same
// from different objects have equal ones.
type Settings struct {
	Side       Side
	Metrics    Metrics
	AccessLogs intern.List[AccessLog]
	Tracing    Tracing
}

// Levels are the objects that apply to a workload, each of which overrides those before it.
type Levels = intern.List[*Object]

// For returns a workload's levels: the mesh's object, its namespace's, and then all that select or
// target it, the oldest first. A selector in the root namespace is only for that namespace.
func For(c *incr.Ctx, s *configstore.Store, w *aggregate.Workload) Levels {
	var wide, own []*Object
	for o := range waypoint.PoliciesOfWorkload[Spec](c, s, w, nil).All() {
		switch {
		case !o.Attachment().Selective():
			if !slices.ContainsFunc(wide, func(older *Object) bool { return older.Namespace == o.Namespace }) {
				wide = append(wide, o)
			}
		case o.Namespace == w.Ref.Namespace || targetsClass(o):
			own = append(own, o)
		}
	}
	return intern.Of(append(wide, own...))
}

// AtWaypoint returns the levels for a service, or with nil for workloads, at one of a waypoint's pods.
func AtWaypoint(c *incr.Ctx, s *configstore.Store, ofPod Levels, w *waypoint.Waypoint, service *aggregate.Service) Levels {
	levels := ofPod.Slice()
	for o := range waypoint.Policies[Spec](c, s, w, service).All() {
		if !slices.Contains(levels, o) {
			levels = append(levels, o)
		}
	}
	return intern.Of(levels)
}

// Resolve returns what some levels come to on one side.
func Resolve(c *incr.Ctx, s *configstore.Store, levels Levels, side Side) Settings {
	return resolved.Get(c, s, resolvedKey{levels, side})
}

type resolvedKey struct {
	levels Levels
	side   Side
}

var resolved = configstore.NewMemo(func(_ *incr.Ctx, s *configstore.Store, key resolvedKey) Settings {
	levels := key.levels.Slice()
	return Settings{
		Side: key.side, Metrics: resolveMetrics(s.Config, levels, key.side),
		AccessLogs: resolveLogs(s.Config, levels, key.side), Tracing: resolveTracing(s.Config, levels, key.side),
	}
}, incr.Same)

// providersNamed returns those of some providers that take a signal.
func providersNamed(config *meshconfig.Config, names []string, signal meshconfig.Signal) (providers []*meshconfig.Provider) {
	for _, name := range names {
		if p := config.Provider(name); p.Takes(signal) && !slices.Contains(providers, p) {
			providers = append(providers, p)
		}
	}
	return providers
}

func providersOf(config *meshconfig.Config, r rule, signal meshconfig.Signal) []*meshconfig.Provider {
	var names []string
	for _, ref := range r.GetProviders() {
		names = append(names, ref.GetName())
	}
	return providersNamed(config, names, signal)
}
