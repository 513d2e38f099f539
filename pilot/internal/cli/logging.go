package cli

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/pflag"
)

// logFlags choose the logger of a command that keeps running.
type logFlags struct {
	level string
	json  bool
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.level, "logLevel", "info", "least severe level to log: debug, info, warn or error")
	flags.BoolVar(&f.json, "log_as_json", false, "log JSON objects instead of key=value lines")
}

func (f *logFlags) logger(out io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.level)) != nil {
		return nil, exitError{exitUsage, fmt.Errorf("--logLevel %q: use debug, info, warn or error", f.level)}
	}
	options := &slog.HandlerOptions{Level: level}
	if f.json {
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return slog.New(slog.NewTextHandler(out, options)), nil
}
