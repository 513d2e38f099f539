// Package logflags gives every command that keeps running the same flags for its log.
package logflags

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/pflag"
)

// Flags choose a logger.
type Flags struct {
	level string
	json  bool
}

// Register adds the flags to a command's.
func (f *Flags) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.level, "logLevel", "info", "least severe level to log: debug, info, warn or error")
	flags.BoolVar(&f.json, "log_as_json", false, "log JSON objects instead of key=value lines")
}

// Logger returns the logger that the flags ask for.
func (f *Flags) Logger(out io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.level)) != nil {
		return nil, fmt.Errorf("--logLevel %q: use debug, info, warn or error", f.level)
	}
	options := &slog.HandlerOptions{Level: level}
	if f.json {
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return slog.New(slog.NewTextHandler(out, options)), nil
}
