package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/cni/internal/install"
	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/cni/internal/netconf"
	"github.com/fairway-mesh/fairway/internal/logflags"
)

type settings struct {
	kubeconfig, nodeName string
	scope                member.Scope
	ambientDNS           bool

	pluginBinary, binDir, confDir  string
	runDir, ztunnelSocket, procDir string
	httpAddr                       string
}

// Command returns the fairway-node command line.
func Command() *cobra.Command {
	var (
		s       settings
		logging logflags.Flags
	)
	command := &cobra.Command{
		Use:           "fairway-node",
		Short:         "Keep Fairway's plugin in this node's CNI chain, and capture the traffic of its mesh pods",
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error {
			log, err := logging.Logger(command.ErrOrStderr())
			if err := errors.Join(err, s.validate()); err != nil {
				return err
			}
			return run(command.Context(), s, log)
		},
	}
	command.CompletionOptions.DisableDefaultCmd = true
	command.AddCommand(statusCommand(&s.runDir))

	self, _ := os.Executable()
	command.PersistentFlags().StringVar(&s.runDir, "runDir", "/var/run/fairway", "folder of the socket that the plugin calls")
	flags := command.Flags()
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "kubeconfig to use instead of the pod's credentials")
	flags.StringVar(&s.nodeName, "nodeName", os.Getenv("NODE_NAME"), "this node's name (default $NODE_NAME)")
	flags.StringVar(&s.scope.Namespace, "namespace", os.Getenv("POD_NAMESPACE"), "namespace that Fairway runs in (default $POD_NAMESPACE)")
	flags.StringSliceVar(&s.scope.ExcludeNamespaces, "excludeNamespaces", []string{"kube-system"}, "namespaces whose pods are never captured and never held")
	flags.BoolVar(&s.scope.Ambient, "ambient", true, "enrol the pods that ask for ambient mode")
	flags.BoolVar(&s.ambientDNS, "ambientDNS", true, "send ambient pods' DNS to ztunnel, unless they say otherwise")
	flags.StringVar(&s.pluginBinary, "pluginBinary", filepath.Join(filepath.Dir(self), netconf.PluginType), "the plugin to install")
	flags.StringVar(&s.binDir, "cniBinDir", "/opt/cni/bin", "the node's folder of CNI plugins")
	flags.StringVar(&s.confDir, "cniConfDir", "/etc/cni/net.d", "the node's folder of CNI configurations")
	flags.StringVar(&s.ztunnelSocket, "ztunnelSocket", "/var/run/ztunnel/ztunnel.sock", "socket that ztunnel connects to")
	flags.StringVar(&s.procDir, "procDir", "/host/proc", "where the node's /proc is mounted")
	flags.StringVar(&s.httpAddr, "httpAddr", ":15016", "address of /ready and /metrics; empty for none")
	logging.Register(flags)
	return command
}

func (s settings) validate() error {
	var errs []error
	if s.nodeName == "" {
		errs = append(errs, errors.New("name the node with --nodeName or NODE_NAME"))
	}
	if s.scope.Namespace == "" {
		errs = append(errs, errors.New("name Fairway's namespace with --namespace or POD_NAMESPACE"))
	}
	if !filepath.IsAbs(s.runDir) || !filepath.IsAbs(s.confDir) {
		errs = append(errs, fmt.Errorf("--runDir %q and --cniConfDir %q must be absolute: the plugin looks there too", s.runDir, s.confDir))
	}
	return errors.Join(errs...)
}

func agentSocket(runDir string) string { return filepath.Join(runDir, "agent.sock") }

func (s settings) installOptions() install.Options {
	return install.Options{
		Binary: s.pluginBinary, BinDir: s.binDir, ConfDir: s.confDir, ProcDir: s.procDir,
		Entry: netconf.Entry{
			Type: netconf.PluginType, Socket: agentSocket(s.runDir), Scope: s.scope,
			// Beside the chain, since it has to survive a reboot just as the chain does.
			Credentials: filepath.Join(s.confDir, netconf.PluginType+".credentials"),
		},
	}
}
