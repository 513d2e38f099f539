package files_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/manifest"
)

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestWhatIsSaidOfAFileIsBounded(t *testing.T) {
	const head = "apiVersion: networking.istio.io/v1\nkind: ServiceEntry\nmetadata: {name: a}\nspec:\n"
	long := strings.Repeat("k", 100_000)
	for name, c := range map[string]struct {
		text  string
		lines int
		last  string
	}{
		"one flat list": {
			"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: [" + strings.Repeat("1,", manifest.MaxDocumentEntries) + "]",
			1, "more than the limit of 1000000 fields and list items",
		},
		"a flat list of 15 MiB": {
			"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: [" + strings.Repeat("1,", 15<<19) + "]", 1, "more than the limit of 1000000",
		},
		"4 MiB of wrong types":  {head + "  hosts: [" + strings.Repeat("1,", 4<<19) + "]", 1, "more than the limit of 1000000"},
		"20,000 unknown fields": {head + numbered("  f%d: 1\n", 20_000), kinds.MaxUnreadable + 1, "19950 more of its fields cannot be read"},
		"a key of 5 MB":         {head + "  ? " + strings.Repeat("k", 5e6) + "\n  : 1", 1, "kkk...: unknown field"},
		"wrong types":           {head + "  hosts: [" + strings.Repeat("1,", 2000) + "]", kinds.MaxUnreadable + 1, "a.yaml:5: spec.hosts: 1950 more of its fields cannot be read"},
		"unknown fields":        {head + numbered("  f%d: 1\n", 2000), kinds.MaxUnreadable + 1, "a.yaml:4: spec: 1950 more of its fields cannot be read"},
		"unknown fields of a Service": {
			"apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec:\n" + numbered("  f%d: 1\n", 2000), kinds.MaxUnreadable + 1, "spec: 1950 more",
		},
		"invalid values":         {head + "  hosts: [" + strings.Repeat("_,", 200) + "]", brief.MaxProblems, "101 more problems are not listed"},
		"broken documents":       {strings.Repeat("a: [\n---\n", 200), 80, "121 more problems are not listed"},
		"documents of no kind":   {strings.Repeat("a: 1\n---\n", 200), 20, "181 more problems are not listed"},
		"one object, many times": {strings.Repeat(entry("a", 80), 201), 1 + brief.MaxProblems, "101 more problems are not listed"},
		"many invalid objects": {
			numbered(strings.Replace(head, "a}", "a%03d}", 1)+"  hosts: ["+strings.Repeat("_,", 100)+"]\n---\n", 110), 10_000 + 10*2, "99 more problems are not listed",
		},
		"a long key":          {head + "  ? " + long + "\n  : 1", 1, "kkk...: unknown field"},
		"a long key, twice":   {"? " + long + "\n: 1\n? " + long + "\n: 1", 1, `kkk..." is already set`},
		"a long label":        {head + "  hosts: [a.test]\n  workloadSelector: {labels: {a: " + long + "}}", 1, `kkk...": not a label value`},
		"a long host":         {head + "  hosts: [" + long + "]", 1, `kkk...": not a hostname`},
		"a long anchor":       {"a: *" + long, 1, "unknown anchor 'kkk"},
		"a long name":         {strings.Replace(entry("a", 80), "name: a", "name: "+long, 1), 1, "longer than the limit of 253 characters"},
		"a long version":      {strings.Replace(entry("a", 80), "/v1", "/"+long, 1), 1, "not a version of ServiceEntry"},
		"a long kind":         {strings.Replace(entry("a", 80), "ServiceEntry", "K"+long, 1), 1, "does not implement this kind"},
		"a long unknown kind": {strings.Replace(entry("a", 80), "ServiceEntry", long, 1), 1, "unknown kind"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			save(t, "a.yaml", c.text)
			lines := load(t)
			if len(lines) != c.lines || !strings.Contains(lines[len(lines)-1], c.last) {
				t.Fatalf("got %d lines, ending %.1500q; want %d, ending with %q", len(lines), lines[max(0, len(lines)-1):], c.lines, c.last)
			}
			for _, line := range lines {
				if len(line) > 2*brief.MaxText {
					t.Fatalf("a line of %d bytes: %.100s", len(line), line)
				}
			}
		})
	}
}
