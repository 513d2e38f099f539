package node

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/cni/internal/agentapi"
)

func statusCommand(runDir *string) *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "status",
		Short: "List this node's mesh pods, as the running agent sees them",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if output != "text" && output != "json" {
				return fmt.Errorf("--output %q: use text or json", output)
			}
			ctx, cancel := context.WithTimeout(command.Context(), agentapi.Timeout)
			defer cancel()
			response, err := agentapi.Call(ctx, agentSocket(*runDir), agentapi.Request{Verb: agentapi.List})
			if err != nil {
				return fmt.Errorf("the node agent does not answer: %w", err)
			}
			if output == "json" {
				return json.NewEncoder(command.OutOrStdout()).Encode(append([]agentapi.PodStatus{}, response.Pods...))
			}
			return printPods(command.OutOrStdout(), response.Pods)
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "text", "text or json")
	return command
}

func printPods(out io.Writer, pods []agentapi.PodStatus) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "POD\tMODE\tSTATE\tADDRESSES\tPROBLEM")
	for _, pod := range pods {
		_, _ = fmt.Fprintf(table, "%s/%s\t%s\t%s\t%s\t%s\n", pod.Namespace, pod.Name, pod.Mode, pod.State,
			strings.Trim(fmt.Sprint(pod.IPs), "[]"), strings.ReplaceAll(pod.Problem, "\n", "; "))
	}
	return table.Flush()
}
