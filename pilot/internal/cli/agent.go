package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/agent"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/probe"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/scrape"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

type agentFlags struct {
	config       agent.Config // the settings that need no parsing
	node         nodeFlags
	envoy        envoyFlags
	log          logFlags
	proxyConfig  proxyConfigFlags
	labelsFile   string
	proxyless    bool
	dnsAddrs     []string
	dnsUpstreams []string
}

func agentCommand() *cobra.Command {
	hostname, _ := os.Hostname() // without one, --name is required
	hostname, _, _ = strings.Cut(hostname, ".")
	f := agentFlags{node: nodeFlags{name: hostname, interception: string(proxy.Redirect)}}
	cmd := &cobra.Command{
		Use:   "agent [flags] [-- Envoy's flags]",
		Short: "Run Envoy, or serve a gRPC application, with a mesh identity",
		Long: `Run a stock Envoy as a workload's sidecar: get and renew its certificate, connect it to the
control plane, report its readiness, and drain it on SIGTERM. With --router it is a gateway.
With --proxyless, write the bootstrap and certificate files of a gRPC application instead.`,
		Example: `  fairway agent --namespace shop --ip 10.0.0.7 --labels app=db --interception NONE \
    --discoveryAddr 10.0.0.2:15012 --discoveryName fairway.istio-system.svc \
    --tokenFile token --rootCert root-cert.pem --dir /run/fairway`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return exitError{exitUsage, fmt.Errorf("unexpected argument %q: Envoy's own flags go after --", args[0])}
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, envoyArgs []string) (err error) {
			if f.config.Log, err = f.log.logger(cmd.ErrOrStderr()); err != nil {
				return err
			}
			envoyArgs = slices.Clone(envoyArgs) // the flags are parsed again
			if err := f.proxyConfig.apply(cmd.Flags(), &f.config, f.node.router); err != nil {
				return exitError{exitUsage, err}
			}
			if err := f.parse(); err != nil {
				return exitError{exitUsage, err}
			}
			process := &f.config.Sidecar.Process
			process.ExtraArgs, process.Stdout, process.Stderr = envoyArgs, cmd.OutOrStdout(), cmd.ErrOrStderr()
			return agent.Run(cmd.Context(), f.config)
		},
	}
	f.register(cmd.Flags())
	cmd.AddCommand(preflightCommand(), installCommand(), drainCommand())
	return cmd
}

func (f *agentFlags) register(flags *pflag.FlagSet) {
	f.node.register(flags)
	f.envoy.register(flags)
	f.log.register(flags)
	f.proxyConfig.register(flags, &f.config.Sidecar)
	c := &f.config
	flags.StringVar(&f.labelsFile, "labelsFile", "", "file with further labels, as the downward API writes them")
	flags.BoolVar(&f.proxyless, "proxyless", false, "serve a gRPC application instead of running Envoy")

	flags.StringVar(&c.ControlPlane.Address, "discoveryAddr", "fairway.istio-system.svc:15012", "the control plane's TLS port")
	flags.StringVar(&c.ControlPlane.ServerName, "discoveryName", "", "name expected in the control plane's certificate, if not the host of --discoveryAddr")
	flags.StringVar(&c.ControlPlane.TokenFile, "tokenFile", agent.TokenFile, "service account token for the audience istio-ca; read again at each use")
	flags.StringVar(&c.RootFile, "rootCert", agent.RootFile, "the mesh's root certificates; read again when they change")
	flags.DurationVar(&c.CertLifetime, "certTTL", 0, "lifetime to ask for in certificates; 0 leaves it to the CA")
	flags.StringVar(&c.Dir, "dir", agent.Dir, "folder for sockets, the bootstrap and a gRPC application's certificate")
	flags.BoolVar(&c.Shared, "shareDir", false, "let every user who can enter --dir use the workload's identity")
	flags.StringSliceVar(&c.StatusAddrs, "statusAddr", []string{fmt.Sprint("127.0.0.1:", capture.HealthPort)}, "addresses that serve readiness, probes and metrics")
	flags.Func("scrape", "a `port[:path]` at which the application has metrics to merge into the proxy's; may be repeated", func(text string) error {
		target, err := scrape.ParseTarget(text)
		c.Sidecar.Scrape = append(c.Sidecar.Scrape, target)
		return err
	})

	flags.StringSliceVar(&f.dnsAddrs, "dnsAddr", nil, "addresses of the DNS proxy under --dnsCapture (default: port 15053 on loopback)")
	flags.StringSliceVar(&f.dnsUpstreams, "dnsUpstream", nil, "name servers to forward to, as ip:port, instead of those in --resolvConf")
	flags.StringVar(&c.DNS.ResolvConf, "resolvConf", "/etc/resolv.conf", "file that lists the name servers and search domains")

	flags.StringVar(&c.Sidecar.Process.Binary, "envoy", "envoy", "the Envoy program")
	flags.BoolVar(&c.Sidecar.Lazy, "lazy", false, "give Envoy a service's cluster and listener only when the workload first calls it")
	flags.IntVar(&c.Sidecar.Process.Concurrency, "concurrency", 2, "Envoy's worker threads; 0 is one for each core")
	flags.StringVar(&c.Sidecar.Process.LogLevel, "envoyLogLevel", "warning", "least severe level that Envoy logs")
	flags.DurationVar(&c.Sidecar.Drain.Min, "minDrain", 5*time.Second, "how long Envoy keeps serving after SIGTERM even if it is idle")
	flags.DurationVar(&c.Sidecar.Drain.Max, "maxDrain", 30*time.Second, "how long after SIGTERM Envoy is stopped even if it is busy")
}

// parse completes f.config.
func (f *agentFlags) parse() (err error) {
	c := &f.config
	if f.labelsFile != "" {
		if f.node.labels, err = agent.ReadLabels(f.labelsFile, f.node.labels); err != nil {
			return fmt.Errorf("--labelsFile: %w", err)
		}
	}
	if c.Node, err = f.node.node(); err != nil {
		return err
	}
	if f.proxyless {
		c.Node.Kind = proxy.Proxyless
	}
	c.ControlPlane.Cluster = c.Node.Cluster
	if c.Sidecar.Admin, c.Sidecar.StateOfTheWorld, err = f.envoy.parse(); err != nil {
		return err
	}
	c.Sidecar.MaxHeap = f.envoy.maxHeap
	switch {
	case f.proxyless && f.node.router:
		return errors.New("--router cannot go with --proxyless: a gateway is an Envoy")
	case c.Sidecar.Lazy && (f.proxyless || f.node.router || c.Sidecar.StateOfTheWorld):
		return errors.New("--lazy is for a sidecar's Envoy on delta xDS: it cannot go with --proxyless, --router or --protocol=sotw")
	case !f.proxyless && c.Sidecar.Admin.Port() == 0:
		return errors.New("--adminAddr needs a fixed port: the agent checks and drains Envoy there")
	case c.Sidecar.Process.Concurrency < 0, c.CertLifetime < 0, c.Sidecar.Drain.Min < 0, c.Sidecar.Drain.Max < 0, c.Sidecar.Process.ListenerDrain < 0:
		return errors.New("--concurrency, --certTTL, --minDrain, --maxDrain and --listenerDrain cannot be negative")
	}
	if c.Probes, err = probe.ParseTable(os.Getenv(probe.Variable)); err != nil {
		return err
	}
	if c.DNS.Upstreams, err = parseAddrs("--dnsUpstream", f.dnsUpstreams); err != nil {
		return err
	}
	c.DNS.Addrs, err = parseAddrs("--dnsAddr", f.dnsAddrs)
	return err
}

func parseAddrs(flag string, texts []string) ([]netip.AddrPort, error) {
	var addresses []netip.AddrPort
	for _, text := range texts {
		address, err := netip.ParseAddrPort(text)
		if err != nil {
			return nil, fmt.Errorf("%s %q: use an IP address and a port, such as 127.0.0.1:53", flag, text)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}
