package tasks_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A step is one command of a page.
type step struct {
	line    int // of the command's start, from 1
	command string
	mark    string // the comment above its block
	// In a console block the page shows the output, which is lines[outputAt:outputAt+len(output)].
	shown    bool
	output   []string
	outputAt int
}

const (
	prompt       = "$ "
	notRun       = "not run: "
	needsZtunnel = "needs ztunnel"
)

var (
	markLine  = regexp.MustCompile(`^<!-- (.*) -->$`)
	hereDoc   = regexp.MustCompile(`<<'(\w+)'`)
	exitsWith = regexp.MustCompile(`# exits with (\d+)$`)
)

// parse returns the commands of a page's sh and console blocks.
func parse(lines []string) (steps []step, err error) {
	for i := 0; i < len(lines); i++ {
		language, opens := strings.CutPrefix(strings.TrimSpace(lines[i]), "```")
		if !opens {
			continue
		}
		length := slices.Index(lines[i+1:], "```")
		if length < 0 || lines[i][0] != '`' {
			return nil, fmt.Errorf("line %d: a block must start in the first column, and be closed", i+1)
		}
		end := i + 1 + length
		switch language {
		case "sh", "console":
			block, err := parseBlock(lines[:end], i+1, language == "console")
			if err != nil {
				return nil, err
			}
			steps = append(steps, block...)
		case "yaml", "text":
		default:
			return nil, fmt.Errorf("line %d: a block in %q would not be run; use sh, console, yaml or text", i+1, language)
		}
		i = end
	}
	return steps, nil
}

// parseBlock reads from lines[at] to the end of lines.
func parseBlock(lines []string, at int, console bool) (steps []step, err error) {
	var mark string
	if match := markLine.FindStringSubmatch(lines[max(0, at-2)]); match != nil {
		mark = match[1]
	}
	if mark != "" && mark != needsZtunnel && !strings.HasPrefix(mark, notRun) {
		return nil, fmt.Errorf("line %d: unknown mark %q", at-1, mark)
	}
	isCommand := func(line string) bool { return strings.HasPrefix(line, prompt) }
	for at < len(lines) {
		if console && !isCommand(lines[at]) {
			return nil, fmt.Errorf("line %d: output without a command", at+1)
		}
		length := commandLength(lines[at:])
		if length == 0 {
			return nil, fmt.Errorf("line %d: the command does not end", at+1)
		}
		s := step{line: at + 1, command: strings.TrimPrefix(strings.Join(lines[at:at+length], "\n"), prompt), mark: mark, shown: console}
		at += length
		for s.outputAt = at; console && at < len(lines) && !isCommand(lines[at]); at++ {
			s.output = append(s.output, lines[at])
		}
		steps = append(steps, s)
	}
	return steps, nil
}

// commandLength counts the lines of the first command, or returns 0 if it has no end.
func commandLength(lines []string) int {
	if match := hereDoc.FindStringSubmatch(lines[0]); match != nil {
		return slices.Index(lines, match[1]) + 1
	}
	return slices.IndexFunc(lines, func(line string) bool { return !strings.HasSuffix(line, `\`) && !strings.HasSuffix(line, "|") }) + 1
}

func (s step) exitCode() int {
	match := exitsWith.FindStringSubmatch(s.command)
	if match == nil {
		return 0
	}
	code, _ := strconv.Atoi(match[1]) // the pattern has checked it
	return code
}

// generated matches what differs between any two clusters: the suffixes of pods' names, and the
// addresses of pods and Services.
var generated = regexp.MustCompile(`-[b-df-hj-np-tv-z2-9]{6,10}-[b-df-hj-np-tv-z2-9]{5}\b|\b10(\.\d+){3}\b`)

var (
	age    = regexp.MustCompile(`(?m)\b(\d+[hms])+$`)
	count  = regexp.MustCompile(`^\s*\d+ `)
	spaces = regexp.MustCompile(`[ \t]+`)
)

// matches reports whether a command's output is what the page shows. docs/development.md says what may differ.
func (s step) matches(output string) bool {
	normalize := func(text string) string {
		text = generated.ReplaceAllString(text, "<generated>")
		if strings.HasPrefix(s.command, "kubectl get") {
			text = age.ReplaceAllString(text, "<age>")
		}
		if strings.HasSuffix(s.command, "# the counts vary") {
			text = count.ReplaceAllString(text, "<count> ")
		}
		return spaces.ReplaceAllString(strings.TrimSpace(text), " ")
	}
	var pattern, got strings.Builder
	for _, line := range s.output {
		if line = normalize(line); line == "..." {
			pattern.WriteString(`(.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*") + `\n`)
		}
	}
	for line := range strings.Lines(output) {
		got.WriteString(normalize(line) + "\n")
	}
	return regexp.MustCompile(`^` + pattern.String() + `$`).MatchString(got.String())
}

func TestParse(t *testing.T) {
	const fence = "```"
	got, err := parse([]string{
		fence + "sh", "cat <<'END'", "$ text", "END", "true", fence,
		fence + "yaml", "a: b", fence,
		"<!-- needs ztunnel -->", fence + "console", "$ echo a |", "  cat", "a", "", "$ false", fence,
	})
	want := []step{
		{line: 2, command: "cat <<'END'\n$ text\nEND", outputAt: 4},
		{line: 5, command: "true", outputAt: 5},
		{line: 12, command: "echo a |\n  cat", mark: needsZtunnel, shown: true, output: []string{"a", ""}, outputAt: 13},
		{line: 16, command: "false", mark: needsZtunnel, shown: true, outputAt: 16},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(step{})); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for _, page := range [][]string{
		{fence + "sh", "true"},
		{fence + "bash", "true", fence},
		{"  " + fence + "sh", "true", fence},
		{fence + "console", "true", fence},
		{fence + "sh", "cat <<'END'", fence, "END"},
		{"<!-- skip -->", fence + "sh", "true", fence},
	} {
		if _, err := parse(page); err == nil {
			t.Errorf("%q was accepted", page)
		}
	}
}

func TestWhatMayDiffer(t *testing.T) {
	for _, c := range []struct {
		command, shown, output string
		want                   bool
	}{
		{"kubectl get pods", "cart-v1-5d8f7c9b64-x2v9q  2/2  10.244.0.7  9s", "cart-v1-b7c9f6d5-k8w4z 2/2 10.244.1.12 2m3s\n", true},
		{"kubectl get pods", "cart-v1-5d8f7c9b64-x2v9q", "cart-v2-5d8f7c9b64-x2v9q", false},
		{"kubectl get pods", "cart  2/2  9s", "cart  1/2  9s", false},
		{"fairway explain", "times out after 2s", "times out after 3s", false},
		{"fairway explain", "192.0.2.10:80", "192.0.2.11:80", false},
		{"fairway explain", "90% v1", "80% v1", false},
		{"uniq -c # the counts vary", "91 v1", "88 v1", true},
		{"uniq -c # the counts vary", "91 v1", "91 v2", false},
		{"uniq -c # the counts vary", "91 v1 200", "91 v1 503", false},
		{"cat", "a\n...\nd ... f", "a\nb\nc\nd e f\n", true},
		{"cat", "a ... c", "a b\nb c", false},
		{"cat", "a", "a\nb", false},
		{"cat", "a\nb", "b", false},
	} {
		s := step{command: c.command, output: strings.Split(c.shown, "\n")}
		if got := s.matches(c.output); got != c.want {
			t.Errorf("%s: %q for %q: got %t", c.command, c.output, c.shown, got)
		}
	}
}
