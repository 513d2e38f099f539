package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/text"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain HOST",
		Short: "Say where a name leads, and why",
		Long: "Explain shows who owns a hostname and by which rule, each definition that lost it, and the routes,\n" +
			"endpoints and transports that a client is served for it.\nIt exits with 1 if the name leads nowhere, and with 3 if it could not ask.",
		Example: "  fairway explain cart.shop --from checkout\n  fairway explain -f examples db.example.com",
		Args:    arguments(1),
	}
	var flags inspectorFlags
	flags.register(cmd)
	flags.offline.register(cmd)
	from := cmd.Flags().String("from", "default", "the client's namespace")
	client := cmd.Flags().String("client", "", "the client's proxy: sidecar, grpc or ztunnel (default: what the pods of its namespace have)")
	var clients []string
	for _, kind := range inspect.Clients {
		clients = append(clients, string(kind))
	}
	completeFlag(cmd, "client", cobra.FixedCompletions(clients, cobra.ShellCompDirectiveNoFileComp))
	cmd.ValidArgsFunction = completeFirst(flags.complete(listHosts))
	return question[inspect.Explanation]{
		source: flags.inspector,
		ask: func(cmd *cobra.Command, inspector inspect.Inspector, args []string) (inspect.Explanation, error) {
			e, err := inspector.Explain(cmd.Context(), inspect.Question{Name: args[0], From: *from, Client: proxy.Kind(*client)})
			if errors.Is(err, inspect.ErrBadQuestion) {
				return e, exitError{exitUsage, err}
			}
			return e, err
		},
		inNamespace: func(args []string, namespace string) string {
			return "fairway explain " + args[0] + " --from " + namespace
		},
		text: text.Explanation,
		verdict: func(e inspect.Explanation) error {
			if e.Leads() {
				return nil
			}
			return fmt.Errorf("%q has no owner for clients in %s; --from names another namespace", e.Name, e.From)
		},
	}.attach(cmd)
}
