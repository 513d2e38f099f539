package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/text"
)

func configCommand() *cobra.Command {
	var names []string
	for _, table := range text.Tables {
		names = append(names, table.Name)
	}
	tables := text.Tables
	cmd := &cobra.Command{
		Use:   "config PROXY [" + strings.Join(names, "|") + "]",
		Short: "Print what one proxy is sent",
		Long: "Config prints the listeners, routes, clusters and endpoints of a proxy as tables or, with -o json, in full.\n" +
			"The proxy is named as POD or deploy/NAME, with .NAMESPACE after either if the name is not unique.\n" +
			"It exits with 1 if no such proxy is connected, and with 3 if it could not ask.",
		Example: "  fairway config cart-7d9c.shop\n  fairway config deploy/cart.shop routes\n" +
			"  fairway config cart-7d9c.shop --resource 'outbound|80||web' -o json\n  fairway config deploy/cart.shop --sidecar",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return arguments(1)(cmd, args)
			}
			i := slices.Index(names, args[1])
			if i < 0 {
				return fmt.Errorf("no table is called %q: %s", args[1], spelling.Remedy(args[1], names))
			}
			tables = text.Tables[i : i+1]
			return nil
		},
	}
	var flags inspectorFlags
	flags.register(cmd)
	cmd.ValidArgsFunction = completeFirst(flags.complete(listProxies), names...)
	only := cmd.Flags().String("resource", "", "show only the rows that contain this or, with -o json, the resources whose name does")
	var loaded loadedFlags
	loaded.register(cmd.Flags())
	return question[[]inspect.ProxyConfig]{
		source: flags.inspector,
		ask: func(cmd *cobra.Command, inspector inspect.Inspector, args []string) ([]inspect.ProxyConfig, error) {
			pod, err := podOf(cmd, inspector, args[0])
			if err != nil || pod == "" {
				return []inspect.ProxyConfig{}, err
			}
			configs, err := inspector.Config(cmd.Context(), pod)
			return loaded.narrow(append([]inspect.ProxyConfig{}, configs...)), err
		},
		inNamespace: func(args []string, namespace string) string {
			return "fairway config " + strings.TrimSuffix(args[0], "."+namespace) + "." + namespace
		},
		text: func(configs []inspect.ProxyConfig) string {
			if loaded.sidecar {
				object, _ := offer(configs) // the verdict has the error
				return object
			}
			return text.Config(configs, tables, *only)
		},
		json: func(configs []inspect.ProxyConfig) []inspect.ProxyConfig {
			for i, config := range configs {
				configs[i].Resources = slices.DeleteFunc(config.Resources, func(r inspect.Resource) bool {
					return !strings.Contains(r.Name, *only) || len(tables) == 1 && r.Type != tables[0].Type
				})
			}
			return configs
		},
		verdict: func(configs []inspect.ProxyConfig) error {
			if len(configs) == 0 {
				return errors.New("no such proxy is connected; 'fairway status' lists those that are")
			}
			if _, err := offer(configs); loaded.sidecar {
				return err
			}
			return nil
		},
	}.attach(cmd)
}

// podOf returns the pod that an argument stands for: for a workload, the first that is connected, if any is.
func podOf(cmd *cobra.Command, inspector inspect.Inspector, argument string) (string, error) {
	kind, name, qualified := strings.Cut(argument, "/")
	switch resource, _, _ := strings.Cut(strings.ToLower(kind), "."); {
	case !qualified:
		return argument, nil
	case slices.Contains(inspect.PodKinds, resource):
		return name, nil
	case !slices.Contains(inspect.WorkloadKinds, resource):
		return "", exitError{exitUsage, fmt.Errorf("%q is no kind of workload: write deploy/%s or, for a pod in that namespace, %[2]s.%[1]s", kind, name)}
	}
	replicas, err := inspector.Status(cmd.Context())
	if err != nil {
		return "", err
	}
	var pods, workloads []string
	var unanswered error
	for _, replica := range replicas {
		if replica.Unreachable {
			unanswered = errors.New(replica.Faults[0])
		}
		for _, p := range replica.Proxies {
			if p.Workload != "" && (p.Workload == name || p.Workload == name+p.Name[strings.LastIndexByte(p.Name, '.'):]) {
				pods, workloads = append(pods, p.Name), append(workloads, kind+"/"+p.Workload)
			}
		}
	}
	slices.Sort(workloads)
	switch workloads = slices.Compact(workloads); {
	case len(pods) == 0:
		return "", unanswered // its pods may be on that replica
	case len(workloads) > 1:
		return "", exitError{exitUsage, fmt.Errorf("%s is in several namespaces: write one of %s", argument, strings.Join(workloads, ", "))}
	case len(pods) > 1:
		cmd.PrintErrf("%s has %d pods; this is %s\n", argument, len(pods), slices.Min(pods))
	}
	return slices.Min(pods), nil
}
