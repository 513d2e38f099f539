package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/internal/release"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of this program",
		Long:  "Version prints that of this program. 'fairway status' shows those of a control plane's replicas.",
		Args:  arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "fairway version", release.Version)
			return err
		},
	}
}
