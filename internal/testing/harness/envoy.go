package harness

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// EnvoyOptions describes an Envoy to start.
type EnvoyOptions struct {
	// Bootstrap is YAML or JSON. Its admin listener is moved to a free port.
	Bootstrap string
	Pod       *Pod
	UID       uint32 // user and group to run as, such as 1337, which redirection exempts
	Args      []string
	// AllowRejections is for tests that mean to provoke a NACK. Any other test
	// fails if Envoy has rejected an update by its end.
	AllowRejections bool
}

// Envoy is a running stock Envoy.
type Envoy struct {
	*Process
	Admin string // host:port, inside its pod

	pod *Pod
}

// StartEnvoy returns once Envoy has its first configuration and is listening.
func StartEnvoy(t testing.TB, options EnvoyOptions) *Envoy {
	t.Helper()
	e := LaunchEnvoy(t, options)
	e.AwaitReady(t)
	return e
}

// LaunchEnvoy returns as soon as the admin listener answers.
func LaunchEnvoy(t testing.TB, options EnvoyOptions) *Envoy {
	t.Helper()
	program, adminPort := Program(t, "envoy"), FreePort(t)
	admin := fmt.Sprintf("{admin: {address: {socket_address: {address: 127.0.0.1, port_value: %d}}}}", adminPort)
	command := Command{Path: program, Pod: options.Pod, Args: slices.Concat([]string{
		"--config-path", writeForAnyUser(t, options.Bootstrap),
		"--config-yaml", admin,
		"--concurrency", "1",
		"--disable-hot-restart",
		"--file-flush-interval-msec", "200", // by default an access log's line waits for ten seconds
	}, options.Args)}
	if options.UID != 0 {
		command.Attr.Credential = &syscall.Credential{Uid: options.UID, Gid: options.UID}
	}
	return AdoptEnvoy(t, Start(t, command), Loopback(adminPort), options)
}

// AdoptEnvoy is [LaunchEnvoy] for one that a process, such as an agent, starts. Of the options, the pod and
// AllowRejections count.
func AdoptEnvoy(t testing.TB, process *Process, admin string, options EnvoyOptions) *Envoy {
	t.Helper()
	e := &Envoy{Process: process, Admin: admin, pod: options.Pod}
	e.Await(t, "Envoy's admin listener", func() error {
		_, err := e.Get("/server_info")
		return err
	})
	if !options.AllowRejections {
		t.Cleanup(func() {
			if rejections := e.Rejections(); len(rejections) > 0 {
				t.Errorf("Envoy rejected updates:\n%s", strings.Join(rejections, ""))
			}
		})
	}
	return e
}

// writeForAnyUser avoids the test's own folder, which only its owner may enter.
func writeForAnyUser(t testing.TB, bootstrap string) string {
	t.Helper()
	file, err := os.CreateTemp("", "envoy-*.yaml")
	Must(t, err)
	defer file.Close()
	t.Cleanup(func() { _ = os.Remove(file.Name()) })
	_, err = file.WriteString(bootstrap)
	Must(t, err)
	Must(t, file.Chmod(0o644))
	return file.Name()
}

// AwaitReady waits until Envoy has its first configuration and is listening.
func (e *Envoy) AwaitReady(t testing.TB) {
	t.Helper()
	e.Await(t, "Envoy to be ready", func() error {
		_, err := e.Get("/ready")
		return err
	})
}

// Get returns an admin page, such as "/clusters" or "/config_dump?include_eds".
func (e *Envoy) Get(path string) (string, error) { return e.pod.Get("http://" + e.Admin + path) }

// ConfigDump returns Envoy's whole configuration, with endpoints, as JSON.
func (e *Envoy) ConfigDump(t testing.TB) string {
	t.Helper()
	dump, err := e.Get("/config_dump?include_eds")
	Must(t, err)
	return dump
}

// Stat returns the sum of the counters and gauges whose names match a regular expression.
func (e *Envoy) Stat(t testing.TB, pattern string) int {
	t.Helper()
	stats, err := e.Get("/stats?filter=" + url.QueryEscape(pattern))
	Must(t, err)
	sum := 0
	for line := range strings.Lines(stats) {
		if value, err := strconv.Atoi(strings.TrimSpace(line[strings.LastIndexByte(line, ':')+1:])); err == nil {
			sum += value
		}
	}
	return sum
}

// Rejections returns the evidence of rejected updates. It looks in the log as
// well as the counters, which go when their cluster or route does.
func (e *Envoy) Rejections() []string {
	var found []string
	for line := range strings.Lines(e.logFrom(0)) {
		if strings.Contains(line, "config for ") && strings.Contains(line, " rejected: ") {
			found = append(found, line)
		}
	}
	stats, _ := e.Get("/stats?filter=update_rejected$") // a test may have stopped Envoy
	for line := range strings.Lines(stats) {
		if !strings.HasSuffix(line, ": 0\n") {
			found = append(found, line)
		}
	}
	return found
}
