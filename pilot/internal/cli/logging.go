package cli

import (
	"io"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/fairway-mesh/fairway/internal/logflags"
)

// logFlags choose the logger of a command that keeps running. A bad one is a usage error.
type logFlags struct{ flags logflags.Flags }

func (f *logFlags) register(flags *pflag.FlagSet) { f.flags.Register(flags) }

func (f *logFlags) logger(out io.Writer) (*slog.Logger, error) {
	log, err := f.flags.Logger(out)
	if err != nil {
		return nil, exitError{exitUsage, err}
	}
	return log, nil
}
