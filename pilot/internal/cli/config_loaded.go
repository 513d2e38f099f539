package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
)

// loadedFlags are those of `fairway config` for a lazy sidecar.
type loadedFlags struct{ all, sidecar bool }

func (f *loadedFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.all, "all", false, "of a lazy sidecar, also show what its agent holds and Envoy has not needed")
	flags.BoolVar(&f.sidecar, "sidecar", false, "print a Sidecar object that imports only what a lazy sidecar has called")
}

// narrow leaves what the flags ask for.
func (f *loadedFlags) narrow(configs []inspect.ProxyConfig) []inspect.ProxyConfig {
	for i := range configs {
		config := &configs[i]
		config.Resources = slices.DeleteFunc(config.Resources, func(r inspect.Resource) bool { return f.sidecar || r.NotLoaded && !f.all })
	}
	return configs
}

// offer returns the Sidecar object of one proxy, as YAML.
func offer(configs []inspect.ProxyConfig) (string, error) {
	configs = slices.DeleteFunc(slices.Clone(configs), func(c inspect.ProxyConfig) bool { return c.Loaded == nil })
	switch {
	case len(configs) == 0:
		return "", errors.New("that is no lazy sidecar, so what it calls is not known")
	case slices.ContainsFunc(configs, func(c inspect.ProxyConfig) bool { return c.Proxy != configs[0].Proxy }):
		return "", errors.New("proxies of several namespaces have that name: add .NAMESPACE to it")
	case configs[0].Sidecar == nil:
		return "", errors.New("the workload has no label of its own for a Sidecar to select it by")
	}
	text, err := yaml.Marshal(configs[0].Sidecar)
	return fmt.Sprintf("# What %s has called since it started. Add any host that it calls more rarely.\n%s", configs[0].Proxy, text), err
}
