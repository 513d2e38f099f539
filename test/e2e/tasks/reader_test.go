package tasks_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// A reader types a page's commands into one shell, in a folder that has the chart and the examples.
type reader struct {
	dir          string
	env          []string
	replacements *strings.Replacer // for what a page names and a test cannot reach
	// limit is how long an output may take to become what the page shows.
	limit time.Duration
}

// briefLimit is for a run that has failed already, or that rewrites the pages.
const briefLimit = 20 * time.Second

func newReader(t *testing.T, kubeconfig string, replacements ...string) *reader {
	t.Helper()
	dir, programs := t.TempDir(), t.TempDir()
	for _, folder := range []string{"manifests", "examples"} {
		harness.Must(t, os.Symlink(filepath.Join(harness.Root(t), folder), filepath.Join(dir, folder)))
	}
	harness.Must(t, os.Symlink(harness.Binary(t, "fairway"), filepath.Join(programs, "fairway")))
	for _, name := range []string{"kubectl", "helm", "curl", "openssl", "jq"} {
		harness.Must(t, os.Symlink(harness.Program(t, name), filepath.Join(programs, name)))
	}
	harness.Must(t, os.WriteFile(filepath.Join(dir, ".variables"), nil, 0o600))
	r := &reader{
		dir: dir, replacements: strings.NewReplacer(replacements...), limit: harness.Patience,
		env: []string{"PATH=" + programs + ":/usr/bin:/bin", "HOME=" + dir, "KUBECONFIG=" + kubeconfig},
	}
	if golden.Updating() {
		r.limit = briefLimit
	}
	return r
}

// follow runs a page. It goes on after a wrong output, so that one run reports them all.
func (r *reader) follow(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	lines := strings.Split(string(text), "\n")
	steps, err := parse(lines)
	if err != nil || len(steps) == 0 {
		t.Fatalf("%s has %d commands: %v", path, len(steps), err)
	}
	added := 0 // lines, by -update
	for _, s := range steps {
		if strings.HasPrefix(s.mark, notRun) || s.mark == needsZtunnel && !realZtunnel() {
			continue
		}
		start := time.Now()
		output, code := r.await(t, s)
		t.Logf("%s:%d took %v", filepath.Base(path), s.line, time.Since(start).Round(100*time.Millisecond))
		switch {
		case code != s.exitCode() && !s.repeatable():
			t.Fatalf("%s:%d: %s\nexits with %d:\n%s", path, s.line, s.command, code, output)
		case code != s.exitCode():
			t.Errorf("%s:%d: %s\nexits with %d, not %d:\n%s", path, s.line, s.command, code, s.exitCode(), output)
			r.limit = briefLimit
		case !s.shown || s.matches(output):
		case golden.Updating():
			got := strings.Split(output, "\n")
			got = got[:len(got)-1]
			lines = slices.Replace(lines, s.outputAt+added, s.outputAt+added+len(s.output), got...)
			added += len(got) - len(s.output)
			harness.Must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o644))
		default:
			t.Errorf("%s:%d: %s\nThe page shows:\n%s\nIt prints this, which -update writes there:\n%s", path, s.line, s.command, strings.Join(s.output, "\n"), output)
			r.limit = briefLimit
		}
	}
}

var readOnly = regexp.MustCompile(`^(fairway|curl|kubectl (get|exec)) `)

func (s step) repeatable() bool { return len(s.output) > 0 && readOnly.MatchString(s.command) }

// await repeats a command that only looks until it prints what the page shows, since a change takes a moment to
// reach the proxies. Any other is run once.
func (r *reader) await(t *testing.T, s step) (output string, code int) {
	t.Helper()
	deadline := time.Now().Add(r.limit)
	harness.EventuallyWithin(t, 2*r.limit, s.command, func() error {
		output, code = r.run(t, s.command)
		if s.repeatable() && time.Now().Before(deadline) && (code != s.exitCode() || !s.matches(output)) {
			return errors.New("it prints something else")
		}
		return nil
	})
	return output, code
}

// Each command has a process of its own, so variables pass through a file.
const script = `exec 2>&1; set -a -o pipefail; . ./.variables; trap 'export -p >.variables' EXIT
%s`

// run returns what a command writes to either output, in whole lines.
func (r *reader) run(t *testing.T, command string) (output string, code int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	args := slices.Concat([]string{"-i"}, r.env, []string{"bash", "-c", fmt.Sprintf(script, r.replacements.Replace(command))})
	output, err := harness.Command{Path: "env", Args: args, Dir: r.dir}.Output(ctx)
	if output != "" && !strings.HasSuffix(output, "\n") {
		output += "\n"
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return output, exit.ExitCode()
	}
	harness.Must(t, err)
	return output, 0
}
