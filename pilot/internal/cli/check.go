package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/text"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find conflicts, invalid objects and differences from istiod",
		Long: "Check reads files or a cluster, which need not have Fairway installed, and changes nothing.\n" +
			"It exits with 1 if something would not be served as written, and with 3 if it could not look.",
		Example: "  fairway check\n  fairway check -f deploy/ --context staging\n  helm template shop | fairway check -f - --failOnWarnings",
		Args:    arguments(0),
	}
	var flags inspectorFlags
	flags.register(cmd)
	flags.offline.register(cmd)
	failOnWarnings := cmd.Flags().Bool("failOnWarnings", false, "also exit with 1 for a warning, such as of a route that can only fail")
	return question[inspect.Findings]{
		source: func(cmd *cobra.Command) (inspect.Inspector, error) {
			if len(flags.servers) > 0 {
				return flags.inspector(cmd)
			}
			return flags.load(cmd)
		},
		ask: func(cmd *cobra.Command, inspector inspect.Inspector, _ []string) (inspect.Findings, error) {
			return inspector.Check(cmd.Context())
		},
		text: text.Findings,
		verdict: func(f inspect.Findings) error {
			if f.Errors > 0 {
				return errors.New("some objects would not be served as written")
			}
			if f.Warnings > 0 && *failOnWarnings {
				return errors.New("there are warnings, and --failOnWarnings is set")
			}
			return nil
		},
	}.attach(cmd)
}
