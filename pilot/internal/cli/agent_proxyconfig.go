package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"github.com/spf13/pflag"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/agent"
	"github.com/fairway-mesh/fairway/pilot/internal/proxysettings"
	"github.com/fairway-mesh/fairway/registry"
)

// proxyConfigFlags are the agent's for the fields of Istio's ProxyConfig that only Envoy's start depends on.
type proxyConfigFlags struct {
	own, defaults string // YAML
}

func (f *proxyConfigFlags) register(flags *pflag.FlagSet, sidecar *agent.Sidecar) {
	flags.StringVar(&f.own, "proxyConfig", "", "YAML as in the annotation proxy.istio.io/config, for a proxy that is not injected; it outranks other flags")
	flags.StringVar(&f.defaults, "defaultConfig", "", "YAML as in the mesh config's defaultConfig, over which --proxyConfig is laid")
	flags.DurationVar(&sidecar.Process.ListenerDrain, "listenerDrain", 45*time.Second, "how long the connections of a replaced listener may go on")
	flags.StringArrayVar(&sidecar.Stats.Prefixes, "statsInclusionPrefix", nil, "also export Envoy's statistics whose names start with this; may be repeated")
	flags.StringArrayVar(&sidecar.Stats.Suffixes, "statsInclusionSuffix", nil, "also export those whose names end with this; may be repeated")
	flags.Func("statsInclusionRegexp", "also export those whose names match this `pattern`; may be repeated", func(pattern string) error {
		_, err := regexp.Compile(pattern)
		sidecar.Stats.Regexps = append(sidecar.Stats.Regexps, pattern)
		return err
	})
}

// apply sets the flags that the injector would have set.
func (f *proxyConfigFlags) apply(flags *pflag.FlagSet, c *agent.Config, router bool) error {
	// The control plane applies part of defaultConfig itself, and reports its problems.
	defaults, _, err := proxysettings.Parse(f.defaults)
	if err != nil {
		return fmt.Errorf("--defaultConfig: %w", err)
	}
	defaults.TrustedProxies, defaults.TraceSampling = nil, nil
	own, err := parseProxyConfig(f.own, c.Log)
	if err != nil {
		return fmt.Errorf("--proxyConfig: %w", err)
	}
	settings := own.Over(defaults)
	args := settings.Flags()
	if capturing, set := settings.Environment[capture.DNSCaptureEnv]; set && !router {
		args = append(args, "--dnsCapture="+capturing)
	}
	if drain := settings.TerminationDrain; drain != nil {
		c.Sidecar.Drain.Min, c.Sidecar.Drain.Max = *drain, *drain
	}
	for _, name := range settings.Variables() {
		c.Sidecar.Process.Env = append(c.Sidecar.Process.Env, name+"="+settings.Environment[name])
	}
	return flags.Parse(args)
}

func parseProxyConfig(text string, log *slog.Logger) (proxysettings.Settings, error) {
	settings, problems, err := proxysettings.Parse(text)
	for _, problem := range problems {
		if problem.Severity == registry.Invalid {
			return settings, errors.New(problem.String())
		}
		log.Warn("a proxy setting is ignored", "problem", problem.String())
	}
	return settings, err
}
