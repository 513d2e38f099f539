package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/text"
	"github.com/fairway-mesh/fairway/pilot/internal/migration"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

func migrateCommand() *cobra.Command {
	var (
		f       inspectorFlags
		request migration.Request
		output  string
	)
	forms := []string{"text", "values", "json"}
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Print the Helm values and the steps that move a cluster from istiod",
		Long: "Migrate reads how an istiod is set up. It prints the chart's values that carry its settings over, what they\n" +
			"cannot carry, and the steps that this cluster still needs. It changes nothing.\n" +
			"It exits with 3 if it could not look at all of the cluster.",
		Example: "  fairway migrate\n  fairway migrate -o values > values.yaml\n  fairway migrate --from 1-28 --revision blue",
		Args:    arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !slices.Contains(forms, output) {
				return exitError{exitUsage, fmt.Errorf("--output %q: use text, values or json", output)}
			}
			if err := revision.CheckName("--revision", request.Revision); request.Revision != "" && err != nil {
				return exitError{exitUsage, err}
			}
			if config, err := f.cluster(); err == nil && config == nil {
				return exitError{exitUsage, errors.New("there is no kubeconfig: name one with --kubeconfig")}
			}
			cluster, err := f.readCluster(cmd.Context())
			if err != nil {
				return unanswered(err, "")
			}
			request.Kubeconfig, request.Context = f.kubeconfig, f.context
			plan, err := cluster.Plan(request)
			if _, mistaken := errors.AsType[migration.ChoiceError](err); mistaken {
				return exitError{exitUsage, err}
			} else if err != nil {
				return unanswered(err, "")
			}
			if err := printPlan(cmd, plan, output); err != nil || !difference.Incomplete(plan.Gaps) {
				return err
			}
			return errIncomplete
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file (default: as for kubectl)")
	flags.StringVar(&f.context, "context", "", "kubeconfig context (default: the current one)")
	flags.StringVarP(&f.namespace, "namespace", "n", "istio-system", "where to look for an istiod that no Deployment or webhook shows")
	flags.StringVar(&request.From, "from", "", "the istiod to move from, if there are several: its revision or tag, or NAMESPACE/REVISION")
	flags.StringVar(&request.Revision, "revision", "", `the revision to give Fairway (default: that of the installed one, or else "fairway")`)
	flags.StringVarP(&output, "output", "o", "text", "form of the answer: text, values (only those, as YAML) or json")
	completeFlag(cmd, "output", cobra.FixedCompletions(forms, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func printPlan(cmd *cobra.Command, plan migration.Plan, output string) (err error) {
	switch output {
	case "json":
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		err = encoder.Encode(plan)
	case "values":
		_, err = io.WriteString(cmd.OutOrStdout(), text.Values(plan))
		if len(plan.Remaining)+len(plan.Gaps) > 0 {
			cmd.PrintErrln("fairway: these values do not carry everything over: `fairway migrate` without -o lists the rest")
		}
	default:
		_, err = io.WriteString(cmd.OutOrStdout(), text.Plan(plan))
	}
	return err
}
