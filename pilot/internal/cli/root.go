// Package cli is the fairway command line, one file to a command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/internal/release"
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
		Version:       release.Version,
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
		migrateCommand(),
		statusCommand(),
		versionCommand(),
	)
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return exitError{exitUsage, fmt.Errorf("%w: see '%s --help'", err, cmd.CommandPath())}
	})

	refuseUnknownTopics(root)
	understood := false
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(streams.Err, "fairway:", strings.TrimSpace(err.Error()))
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	if !understood {
		return exitUsage
	}
	return exitFailure
}

// refuseUnknownTopics mends cobra's own commands, which answer a mistaken argument with help and success.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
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
