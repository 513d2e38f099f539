package main

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestSummarize(t *testing.T) {
	passing := []event{{"output", "p", "TestA", "chatter\n"}, {"pass", "p", "TestA", ""}}
	skip := func(reason string) []event {
		return []event{{"output", "p", "TestB", reason + "\n"}, {"output", "p", "TestB", "--- SKIP: TestB\n"}, {"skip", "p", "TestB", ""}}
	}
	for name, c := range map[string]struct {
		events    []event
		ci, fails bool
		want      string
	}{
		"a pass is quiet":             {events: passing, want: "1 passed, 0 failed, 0 skipped\n"},
		"no test at all fails":        {fails: true, want: "0 passed, 0 failed, 0 skipped\n"},
		"a skip is explained":         {events: skip("needs root"), want: "SKIPPED p TestB: needs root\n0 passed, 0 failed, 1 skipped\n"},
		"a skip fails in CI":          {events: skip("needs root"), ci: true, fails: true, want: "SKIPPED p TestB: needs root\nFAILED p TestB\n0 passed, 1 failed, 0 skipped\n"},
		"a peer may be missing in CI": {events: skip("optional peer istiod"), ci: true, want: "SKIPPED p TestB: optional peer istiod\n0 passed, 0 failed, 1 skipped\n"},
		"a timeout keeps its trace": {
			events: []event{{"output", "p", "TestC", "panic: timed out\n"}, {"fail", "p", "", ""}},
			fails:  true, want: "panic: timed out\nFAILED p\n0 passed, 1 failed, 0 skipped\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var in, out strings.Builder
			for _, e := range c.events {
				if err := json.NewEncoder(&in).Encode(e); err != nil {
					t.Fatal(err)
				}
			}
			err := summarize(strings.NewReader(in.String()), &out, c.ci)
			if (err != nil) != c.fails || out.String() != c.want {
				t.Errorf("error %v, output:\n%s", err, &out)
			}
		})
	}
}
