// Package proxysettings holds what a proxy is started with. The mesh config's defaultConfig, ProxyConfig
// objects and a pod's annotation each give some [Settings], which are laid over one another.
package proxysettings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// Settings are valid, and never change. What is nil or empty is left to a wider level.
type Settings struct {
	Concurrency      *int32
	TerminationDrain *time.Duration
	ListenerDrain    *time.Duration
	TrustedProxies   *uint32
	TraceSampling    *float64
	Naming           Naming
	Stats            *proxy.StatsMatcher
	Environment      map[string]string // of the proxy's container
}

// A Naming gives a workload its name in traces. At most one field is set.
type Naming struct {
	ServiceCluster string
	Rule           proxy.NamingRule
}

// Over returns s completed by a wider level. Only the environment is merged, by variable.
func (s Settings) Over(wider Settings) Settings {
	environment := map[string]string{}
	maps.Copy(environment, wider.Environment)
	maps.Copy(environment, s.Environment)
	return Settings{
		Concurrency:      cmp.Or(s.Concurrency, wider.Concurrency),
		TerminationDrain: cmp.Or(s.TerminationDrain, wider.TerminationDrain),
		ListenerDrain:    cmp.Or(s.ListenerDrain, wider.ListenerDrain),
		TrustedProxies:   cmp.Or(s.TrustedProxies, wider.TrustedProxies),
		TraceSampling:    cmp.Or(s.TraceSampling, wider.TraceSampling),
		Naming:           cmp.Or(s.Naming, wider.Naming),
		Stats:            cmp.Or(s.Stats, wider.Stats),
		Environment:      environment,
	}
}

// Levels are what the mesh says about one workload.
type Levels struct {
	Inherited Settings // defaultConfig, under the ProxyConfig of the mesh, under that of the namespace
	Selected  Settings // the ProxyConfig that selects it
}

// With returns the settings of the workload, whose annotation ranks between the two.
func (l Levels) With(annotated Settings) Settings {
	return l.Selected.Over(annotated.Over(l.Inherited))
}

// Flags returns the agent's. The termination drain and DNS capture are left out: what they come to
// depends on the kind of proxy.
func (s Settings) Flags() (flags []string) {
	add := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				flags = append(flags, "--"+name+"="+value)
			}
		}
	}
	add("concurrency", text(s.Concurrency))
	add("listenerDrain", text(s.ListenerDrain))
	add("numTrustedProxies", text(s.TrustedProxies))
	add("traceSampling", text(s.TraceSampling))
	add("serviceCluster", s.Naming.ServiceCluster)
	add("tracingServiceName", string(s.Naming.Rule))
	add("idleTimeout", s.Environment[capture.IdleTimeoutEnv])
	add("http10", s.Environment[capture.HTTP10Env])
	if s.Stats != nil {
		add("statsInclusionPrefix", s.Stats.Prefixes...)
		add("statsInclusionSuffix", s.Stats.Suffixes...)
		add("statsInclusionRegexp", s.Stats.Regexps...)
	}
	return flags
}

func text[T int32 | uint32 | float64 | time.Duration](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

// Variables returns the sorted names of those in the environment that are not settings of the agent's.
func (s Settings) Variables() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Environment)), func(name string) bool { return agentVariables[name] != nil })
}
