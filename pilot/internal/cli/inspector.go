package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fairway-mesh/fairway/internal/kubeclient"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/debugapi"
)

// exitUnanswered is for a question that could not be put. An unwelcome answer is exitFailure.
const exitUnanswered = 3

const localServer = "127.0.0.1:15014"

// inspectorFlags say which mesh a command asks about.
type inspectorFlags struct {
	kubeconfig, context, namespace, revision string
	servers                                  []string
	offline                                  offlineFlags
}

func (f *inspectorFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file (default: as for kubectl)")
	flags.StringVar(&f.context, "context", "", "kubeconfig context (default: the current one)")
	flags.StringVarP(&f.namespace, "namespace", "n", "istio-system", "the control plane's namespace")
	flags.StringVar(&f.revision, "revision", "", "its revision (default: the one without a revision, or else the only one)")
	flags.StringSliceVar(&f.servers, "server", nil,
		"--monitoringAddr of each replica on this machine, instead of a cluster's (default without a kubeconfig: "+localServer+")")
}

// cluster returns the connection that kubectl would use, or nil if there is no kubeconfig at all.
func (f *inspectorFlags) cluster() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context}).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && f.kubeconfig == "":
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return kubeclient.Tune(config), nil
}

// inspector returns that of the files if any are named, and otherwise that of a running control plane.
func (f *inspectorFlags) inspector(cmd *cobra.Command) (inspect.Inspector, error) {
	if len(f.offline.paths) > 0 {
		return f.load(cmd)
	}
	return f.client()
}

func (f *inspectorFlags) client() (*debugapi.Client, error) {
	if len(f.servers) > 0 {
		return debugapi.Direct(f.servers...), nil
	}
	config, err := f.cluster()
	switch {
	case err != nil:
		return nil, err
	case config == nil:
		return debugapi.Direct(localServer), nil
	}
	return debugapi.InCluster(config, f.namespace, f.revision)
}

// A question is a command that asks an inspector one thing, and prints the answer.
type question[Answer any] struct {
	source  func(*cobra.Command) (inspect.Inspector, error)
	ask     func(cmd *cobra.Command, inspector inspect.Inspector, args []string) (Answer, error)
	text    func(Answer) string
	json    func(Answer) Answer // what of it is printed as JSON; nil for all
	verdict func(Answer) error  // not nil for an unwelcome answer
	// inNamespace returns the command line for someone who took --namespace for their workload's. It may be nil.
	inNamespace func(args []string, namespace string) string
}

func (q question[Answer]) attach(cmd *cobra.Command) *cobra.Command {
	output := cmd.Flags().StringP("output", "o", "text", "form of the answer: text or json")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *output != "text" && *output != "json" {
			return exitError{exitUsage, fmt.Errorf("--output %q: use text or json", *output)}
		}
		inspector, err := q.source(cmd)
		var answer Answer
		if err == nil {
			answer, err = q.ask(cmd, inspector, args)
		}
		if err != nil {
			var instead string
			if namespace := cmd.Flag("namespace"); namespace.Changed && q.inNamespace != nil {
				instead = q.inNamespace(args, namespace.Value.String())
			}
			return unanswered(err, instead)
		}
		if *output == "json" {
			if q.json != nil {
				answer = q.json(answer)
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			err = encoder.Encode(answer)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), q.text(answer))
		}
		return cmp.Or(err, q.verdict(answer))
	}
	return cmd
}

// unanswered adds a remedy to an error that says that there is no control plane: another command line, if one is given.
func unanswered(err error, instead string) error {
	if _, classified := errors.AsType[exitError](err); classified {
		return err
	}
	if _, notFound := errors.AsType[*debugapi.NotFoundError](err); notFound && instead != "" {
		err = fmt.Errorf("%w\n--namespace names the control plane's namespace. For a workload's, write: %s", err, instead)
	} else if notFound {
		err = fmt.Errorf("%w\nName its namespace with --namespace, or one on this machine with --server", err)
	}
	return exitError{exitUnanswered, err}
}

// arguments demands exactly that many.
func arguments(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count {
			return exitError{exitUsage, fmt.Errorf("usage: %s", cmd.UseLine())}
		}
		return nil
	}
}
