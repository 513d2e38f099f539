package cli

import (
	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/pilot/internal/discovery"
	"github.com/fairway-mesh/fairway/pilot/internal/gctuner"
	"github.com/fairway-mesh/fairway/registry"
)

func discoveryCommand(extra []registry.Source) *cobra.Command {
	options := discovery.Options{Sources: extra}
	var logging logFlags
	cmd := &cobra.Command{
		Use:   "discovery",
		Short: "Run the control plane",
		Long: "Discovery merges the services of a cluster, a folder and other registries, and serves them over xDS.\n" +
			"An empty address turns that listener off.",
		Example: "  fairway discovery --configDir examples\n  fairway discovery --kubeconfig ~/.kube/config",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := logging.logger(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			gctuner.Manage()
			return discovery.Run(cmd.Context(), options, log)
		},
	}
	options.Register(cmd.Flags())
	logging.register(cmd.Flags())
	return cmd
}
