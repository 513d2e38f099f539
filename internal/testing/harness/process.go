package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Command describes a program to run.
type Command struct {
	Path  string
	Args  []string
	Env   []string // added to the test's own
	Dir   string
	Stdin string
	Pod   *Pod // the network namespace to run in; nil for the test's own
	// Attr holds further settings, such as a user id or new namespaces.
	Attr syscall.SysProcAttr
}

func (c Command) prepare(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Env = append(os.Environ(), c.Env...)
	cmd.Dir = c.Dir
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	if user := c.Attr.Credential; user != nil && user.Uid != 0 {
		// The clone, and the programs in it, may be where only root can look.
		if program, err := os.Open(cmd.Path); err == nil {
			cmd.Path, cmd.ExtraFiles = "/proc/self/fd/3", []*os.File{program}
		}
	}
	cmd.SysProcAttr = &c.Attr
	cmd.WaitDelay = 10 * time.Second
	dieWithParent(cmd.SysProcAttr)
	return cmd
}

// Output runs the command to its end and returns its standard output. An error
// includes what it wrote to standard error.
func (c Command) Output(ctx context.Context) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := c.prepare(ctx)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := c.Pod.Do(cmd.Run); err != nil {
		return stdout.String(), fmt.Errorf("%s %s: %w\n%s", filepath.Base(c.Path), strings.Join(c.Args, " "), err, &stderr)
	}
	return stdout.String(), nil
}

// Process is a child process. Its methods are for the test's goroutine.
type Process struct {
	command Command
	logPath string

	// The fields below describe the latest run.
	cmd      *exec.Cmd
	logStart int64
	exited   chan struct{}
	exitErr  error // set before exited is closed
}

// Start runs a command until the test ends. A data race that it reports fails the test.
func Start(t testing.TB, command Command) *Process {
	t.Helper()
	p := &Process{command: command, logPath: filepath.Join(t.TempDir(), "log")}
	p.launch(t)
	t.Cleanup(func() {
		p.Kill()
		if _, report, raced := strings.Cut(p.logFrom(0), "WARNING: DATA RACE"); raced {
			t.Errorf("%s has a data race:%.8000s", p.name(), report)
		}
	})
	OnFailure(t, func() string { return fmt.Sprintf("log of %s:\n%s", p.name(), Tail(p.logFrom(0), 60)) })
	return p
}

func (p *Process) name() string { return filepath.Base(p.command.Path) }

func (p *Process) launch(t testing.TB) {
	t.Helper()
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	Must(t, err)
	defer log.Close()
	info, err := log.Stat()
	Must(t, err)

	cmd := p.command.prepare(context.Background())
	cmd.Stdout, cmd.Stderr = log, log
	started, exited := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(exited)
		// The parent-death signal fires when the starting thread ends, so keep it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		p.exitErr = p.command.Pod.Do(func() error {
			if err := cmd.Start(); err != nil {
				return err
			}
			close(started)
			return cmd.Wait()
		})
	}()
	select {
	case <-started:
	case <-exited:
		if cmd.Process == nil {
			t.Fatalf("starting %s: %v", p.name(), p.exitErr)
		}
	}
	p.cmd, p.exited, p.logStart = cmd, exited, info.Size()
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process without warning.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop sends SIGTERM and returns what Wait does.
func (p *Process) Stop(t testing.TB) error {
	t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait(t)
}

// Wait waits for the process to end, and returns nil if its status was 0.
func (p *Process) Wait(t testing.TB) error {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		t.Fatalf("%s did not end", p.name())
	}
	return p.exitErr
}

// Restart kills the process if it still runs, and starts the same command again.
func (p *Process) Restart(t testing.TB) {
	t.Helper()
	p.Kill()
	p.launch(t)
}

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Await is Eventually, except that it gives up as soon as the process has ended.
func (p *Process) Await(t testing.TB, what string, check func() error) {
	t.Helper()
	Eventually(t, what, func() error {
		running := p.Running()
		err := check()
		if err != nil && !running {
			return Hopeless(fmt.Errorf("%s ended with %s: %w", p.name(), p.cmd.ProcessState, err))
		}
		return err
	})
}

// Log returns what the latest run has written so far, on both outputs.
func (p *Process) Log() string { return p.logFrom(p.logStart) }

func (p *Process) logFrom(offset int64) string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(log[offset:])
}

// AwaitLog waits for a regular expression to match the log, and returns the
// match followed by its groups.
func (p *Process) AwaitLog(t testing.TB, pattern string) []string {
	t.Helper()
	expression := regexp.MustCompile(pattern)
	var match []string
	p.Await(t, "a line from "+p.name(), func() error {
		if match = expression.FindStringSubmatch(p.Log()); match == nil {
			return fmt.Errorf("nothing matches %q", pattern)
		}
		return nil
	})
	return match
}

// Tail returns the last lines of a text.
func Tail(text string, lines int) string {
	all := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
