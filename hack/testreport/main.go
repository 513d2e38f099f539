// Testreport reads the output of `go test -json`. It prints a line for each
// package, the output of what failed, and at the end what was skipped and why.
// With CI=true a skipped test is a failure, unless it lacks only an optional peer.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

// optionalPeer is in the reason that harness.Peer gives.
const optionalPeer = "optional peer "

func main() {
	if err := summarize(os.Stdin, os.Stdout, os.Getenv("CI") == "true"); err != nil {
		fmt.Fprintln(os.Stderr, "testreport:", err)
		os.Exit(1)
	}
}

// An event is a line of `go doc test2json`.
type event struct {
	Action, Package, Test, Output string
}

// A subject is a test, or with no test a package.
type subject struct{ pkg, test string }

func (s subject) String() string { return strings.TrimSpace(s.pkg + " " + s.test) }

type report struct {
	out        io.Writer
	unfinished map[subject][]string // their output so far
	passed     int
	failed     []subject
	skipped    map[subject]string // with the reason
}

func summarize(in io.Reader, out io.Writer, forbidSkips bool) error {
	r := report{out: out, unfinished: map[subject][]string{}, skipped: map[subject]string{}}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			e = event{Action: "build-output", Output: lines.Text() + "\n"}
		}
		r.record(e)
	}
	return errors.Join(lines.Err(), r.conclude(forbidSkips))
}

func (r *report) record(e event) {
	s := subject{e.Package, e.Test}
	output := r.unfinished[s]
	switch e.Action {
	case "build-output":
		fmt.Fprint(r.out, e.Output)
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") {
			r.unfinished[s] = append(output, e.Output)
		}
	case "pass":
		delete(r.unfinished, s)
		if s.test != "" {
			r.passed++
		} else if len(output) > 0 {
			fmt.Fprint(r.out, output[len(output)-1])
		}
	case "skip":
		delete(r.unfinished, s)
		if s.test != "" {
			r.skipped[s] = skipReason(output)
		}
	case "fail":
		r.failed = append(r.failed, s)
		// A panic or a timeout leaves its story with a test that never ends.
		for other, story := range r.unfinished {
			if other == s || s.test == "" && other.pkg == s.pkg {
				fmt.Fprint(r.out, strings.Join(story, ""))
				delete(r.unfinished, other)
			}
		}
	}
}

func skipReason(output []string) string {
	for _, line := range slices.Backward(output) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "--- SKIP") {
			return line
		}
	}
	return "no reason given"
}

func (r *report) conclude(forbidSkips bool) error {
	skips := 0
	for _, s := range slices.SortedFunc(maps.Keys(r.skipped), func(a, b subject) int { return strings.Compare(a.String(), b.String()) }) {
		fmt.Fprintf(r.out, "SKIPPED %s: %s\n", s, r.skipped[s])
		if forbidSkips && !strings.Contains(r.skipped[s], optionalPeer) {
			r.failed = append(r.failed, s)
		} else {
			skips++
		}
	}
	for _, s := range r.failed {
		fmt.Fprintln(r.out, "FAILED", s)
	}
	fmt.Fprintf(r.out, "%d passed, %d failed, %d skipped\n", r.passed, len(r.failed), skips)
	switch {
	case skips < len(r.skipped):
		return errors.New("with CI=true a skipped test is a failure")
	case len(r.failed) > 0:
		return errors.New("tests failed")
	case r.passed+skips == 0:
		return errors.New("no test ran")
	}
	return nil
}
