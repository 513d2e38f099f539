package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/pilot/internal/agent/envoy"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/preflight"
)

// exitUncaptured is the code by which Istio's tools know a pod that missed the CNI plugin.
const exitUncaptured = 126

func preflightCommand() *cobra.Command {
	var (
		ips     []string
		copyTo  string
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "preflight",
		Short: "Hold an injected pod until its traffic is captured (its first init container)",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			addresses, err := parseIPs(ips)
			if err != nil {
				return exitError{exitUsage, err}
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			if err := preflight.AwaitCapture(ctx, addresses); err != nil {
				return exitError{exitUncaptured, err}
			}
			if copyTo == "" {
				return nil
			}
			return copyAgent(copyTo)
		},
	}
	cmd.Flags().StringSliceVar(&ips, "ip", nil, "the pod's IP addresses")
	cmd.Flags().StringVar(&copyTo, "copyTo", "", "where to put a copy of this program once the check has passed")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Second, "how long to wait for the redirection")
	return cmd
}

func installCommand() *cobra.Command {
	var copyTo string
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Copy the agent to where Envoy's container finds it (a gateway's init container)",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if copyTo == "" {
				return exitError{exitUsage, errors.New("--copyTo is required")}
			}
			return copyAgent(copyTo)
		},
	}
	cmd.Flags().StringVar(&copyTo, "copyTo", "", "where to put the copy")
	return cmd
}

func copyAgent(path string) error {
	if err := preflight.CopySelf(path); err != nil {
		return fmt.Errorf("copy the agent for Envoy's container: %w", err)
	}
	return nil
}

func drainCommand() *cobra.Command {
	var admin string
	cmd := &cobra.Command{
		Use:   "drain",
		Short: "Have a running sidecar ask its clients to go elsewhere (its preStop hook)",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			addresses, err := parseAddrs("--adminAddr", []string{admin})
			if err != nil {
				return exitError{exitUsage, err}
			}
			return envoy.NewAdmin(addresses[0]).StartDrain(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&admin, "adminAddr", defaultAdminAddr, "address of Envoy's admin interface")
	return cmd
}
