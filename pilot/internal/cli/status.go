package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/text"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show every replica, source and proxy",
		Long: "Status shows the sources' health, the leader, and whether each proxy has accepted its config.\n" +
			"It exits with 1 if a replica or source is unwell or a proxy rejects config, and with 3 if it could not ask.",
		Args: arguments(0),
	}
	var flags inspectorFlags
	flags.register(cmd)
	return question[[]inspect.Replica]{
		source: flags.inspector,
		ask: func(cmd *cobra.Command, inspector inspect.Inspector, _ []string) ([]inspect.Replica, error) {
			return inspector.Status(cmd.Context())
		},
		text: text.Status,
		verdict: func(replicas []inspect.Replica) error {
			for _, replica := range replicas {
				if !replica.Healthy() {
					return fmt.Errorf("all is not well at %s", replica.Name)
				}
			}
			return nil
		},
	}.attach(cmd)
}
