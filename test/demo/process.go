package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"
)

// A process is a program that runs until the demo ends.
type process struct {
	name, logPath string
	kill          context.CancelFunc
	exited        chan struct{}
}

// command runs in the stage's folder, out of reach of any cluster that the user works with.
func (s *stage) command(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "KUBECONFIG=", "KUBERNETES_SERVICE_HOST=", "HOME="+s.dir)
	return cmd, err
}

// output runs a fairway command to its end.
func (s *stage) output(ctx context.Context, args ...string) (string, error) {
	cmd, err := s.command(ctx, s.fairway, args...)
	if err != nil {
		return "", err
	}
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("fairway %s: %w\n%s", args[0], err, &complaint)
	}
	return string(out), nil
}

func (s *stage) start(program string, args ...string) (*process, error) {
	log, err := os.CreateTemp(s.dir, "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	ctx, kill := context.WithCancel(context.Background())
	cmd, err := s.command(ctx, program, args...)
	if err == nil {
		cmd.Stdout, cmd.Stderr = log, log
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	p := &process{name: filepath.Base(program), logPath: log.Name(), kill: kill, exited: make(chan struct{})}
	s.processes = append(s.processes, p)
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // its log says more
	}()
	return p, nil
}

func (p *process) stop() {
	p.kill()
	<-p.exited
}

func (p *process) log() []byte {
	log, _ := os.ReadFile(p.logPath) // an unreadable log is an empty one
	return log
}

// await returns the first group of a pattern, once the log has a match.
func (p *process) await(ctx context.Context, pattern string) (string, error) {
	for expression := regexp.MustCompile(pattern); ; {
		if match := expression.FindSubmatch(p.log()); match != nil {
			return string(match[1]), nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-p.exited:
			return "", fmt.Errorf("%s has ended", p.name)
		case <-ctx.Done():
			return "", fmt.Errorf("waiting for %s to log %s: %w", p.name, pattern, ctx.Err())
		}
	}
}
