// Package pilot runs the fairway command line, for programs that add a registry of their own.
package pilot

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/fairway-mesh/fairway/pilot/internal/cli"
	"github.com/fairway-mesh/fairway/registry"
)

// Main runs the command named by the process's arguments, and exits. `fairway discovery` serves
// the extra sources too: in the given order, after every built-in one.
func Main(extra ...registry.Source) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	os.Exit(cli.Run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}, extra...))
}
