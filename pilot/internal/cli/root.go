// Package cli is the fairway command line, one file to a command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/registry"
)

// Streams are a command's standard files.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Run executes one command line and returns the process's exit code. The extra sources join those
// that `fairway discovery` is configured with.
func Run(ctx context.Context, args []string, streams Streams, extra ...registry.Source) int {
	root := &cobra.Command{
		Use:           "fairway",
		Short:         "An Istio-compatible service-mesh control plane",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		agentCommand(),
		bootstrapCommand(),
		checkCommand(),
		configCommand(),
		dashboardCommand(),
		discoveryCommand(extra),
		explainCommand(),
		injectCommand(),
		statusCommand(),
	)
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return exitError{exitUsage, fmt.Errorf("%w: see '%s --help'", err, cmd.CommandPath())}
	})

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(streams.Err, "fairway:", err)
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return exitFailure
}

const (
	exitFailure = 1
	exitUsage   = 2
)

// An exitError ends the process with a code of its own.
type exitError struct {
	code int
	error
}
