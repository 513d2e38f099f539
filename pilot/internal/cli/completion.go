package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
)

// completionTimeout is how long a shell is kept waiting for the control plane.
const completionTimeout = 5 * time.Second

// A lister returns the words that may follow a prefix, and perhaps others.
type lister func(ctx context.Context, inspector inspect.Inspector, prefix string) ([]string, error)

// complete offers what the mesh of the command line so far has.
func (f *inspectorFlags) complete(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if slices.Contains(f.offline.paths, standardInput) {
			return nil, cobra.ShellCompDirectiveNoFileComp // that is the terminal
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		cmd.SetContext(ctx)
		inspector, err := f.inspector(cmd)
		var words []string
		if err == nil {
			words, err = list(ctx, inspector, prefix)
		}
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) })
		slices.Sort(words)
		return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFirst completes a first argument, and offers some fixed words for a second.
func completeFirst(complete cobra.CompletionFunc, second ...string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		switch len(args) {
		case 0:
			return complete(cmd, args, prefix)
		case 1:
			return second, cobra.ShellCompDirectiveNoFileComp
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err) // the command has no such flag
	}
}

func listHosts(ctx context.Context, inspector inspect.Inspector, prefix string) (hostnames []string, err error) {
	list, err := inspector.Hosts(ctx, prefix)
	for _, host := range list.Hosts {
		hostnames = append(hostnames, host.Hostname)
	}
	return hostnames, err
}

func listProxies(ctx context.Context, inspector inspect.Inspector, prefix string) (names []string, err error) {
	replicas, err := inspector.Status(ctx)
	kind, _, qualified := strings.Cut(prefix, "/")
	for _, replica := range replicas {
		for _, p := range replica.Proxies {
			switch {
			case !qualified:
				names = append(names, p.Name)
			case slices.Contains(inspect.PodKinds, kind):
				names = append(names, kind+"/"+p.Name)
			case p.Workload != "":
				names = append(names, kind+"/"+p.Workload)
			}
		}
	}
	return names, err
}
