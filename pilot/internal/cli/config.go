package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/text"
)

func configCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config PROXY",
		Short: "Print what one proxy is sent",
		Long: "Config lists the resources of a proxy, named as pod or pod.namespace. With -o json it prints them in full.\n" +
			"It exits with 1 if no such proxy is connected, and with 3 if it could not ask.",
		Example: "  fairway config cart-7d9c.shop\n  fairway config cart-7d9c.shop --resource 'outbound|80||web' -o json",
		Args:    arguments(1),
	}
	var flags inspectorFlags
	flags.register(cmd)
	only := cmd.Flags().String("resource", "", "show only the resources whose name contains this")
	return question[[]inspect.ProxyConfig]{
		source: flags.inspector,
		ask: func(cmd *cobra.Command, inspector inspect.Inspector, args []string) ([]inspect.ProxyConfig, error) {
			configs, err := inspector.Config(cmd.Context(), args[0])
			for i, config := range configs {
				configs[i].Resources = slices.DeleteFunc(config.Resources, func(r inspect.Resource) bool { return !strings.Contains(r.Name, *only) })
			}
			return append([]inspect.ProxyConfig{}, configs...), err
		},
		text: text.Config,
		verdict: func(configs []inspect.ProxyConfig) error {
			if len(configs) == 0 {
				return errors.New("no such proxy is connected; 'fairway status' lists those that are")
			}
			return nil
		},
	}.attach(cmd)
}
