// Package envoy runs a stock Envoy as a child process and talks to its admin interface.
package envoy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// exitGrace is how long Envoy gets between SIGTERM and SIGKILL. It has been drained by then.
const exitGrace = 5 * time.Second

// A route with a timeout needs the deprecated max_grpc_timeout. Without this flag, Envoy warns of
// each such route whenever any route of its port changes.
const skipDeprecatedLogs = "--skip-deprecated-logs"

// A Process is one run of Envoy.
type Process struct {
	Binary        string
	Bootstrap     string // the file's path
	Concurrency   int    // worker threads; zero is one for each core that the container may use
	LogLevel      string
	ListenerDrain time.Duration // rounded up to whole seconds
	ExtraArgs     []string
	Env           []string  // as NAME=value
	Stdout        io.Writer // access logs
	Stderr        io.Writer
}

// Run runs Envoy until ctx ends. Any earlier exit is an error: restarting is the job of whatever
// supervises the agent, which then also counts and shows the restarts.
func (p Process) Run(ctx context.Context) error {
	args := append([]string{
		"--config-path", p.Bootstrap,
		"--concurrency", strconv.Itoa(cmp.Or(p.Concurrency, runtime.GOMAXPROCS(0))),
		"--log-level", p.LogLevel,
		"--disable-hot-restart",
		// Ask clients to leave at once; connections on a replaced listener get this long to do so.
		"--drain-strategy", "immediate",
		"--drain-time-s", strconv.Itoa(int(math.Ceil(p.ListenerDrain.Seconds()))),
		"--file-flush-interval-msec", "1000",
	}, p.ExtraArgs...)
	if !slices.Contains(args, skipDeprecatedLogs) { // Envoy refuses a repeated flag
		args = append(args, skipDeprecatedLogs)
	}
	cmd := exec.CommandContext(ctx, p.Binary, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = p.Env, p.Stdout, p.Stderr
	cmd.SysProcAttr = childAttributes()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = exitGrace

	// The kernel ties the child to the thread that started it, not to the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := cmd.Run()
	switch {
	case ctx.Err() != nil:
		return nil
	case err == nil:
		return errors.New("envoy exited without being asked to")
	}
	return fmt.Errorf("envoy: %w", err)
}
