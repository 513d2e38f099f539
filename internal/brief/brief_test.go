package brief_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/registry"
)

func TestTextIsCutBetweenCharacters(t *testing.T) {
	for text, want := range map[string]string{"abcd": "abcd", "abcde": "abcd...", "abcé": "abc...", "abc...": "abc..."} {
		if got := brief.Text(text, 4); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestALongListKeepsItsGravestProblems(t *testing.T) {
	warning := registry.Problem{Severity: registry.Warning, Reason: "doubtful"}
	invalid := registry.Problem{Severity: registry.Invalid, Value: strings.Repeat("v", 5000), Reason: "wrong"}
	all := append(slices.Repeat([]registry.Problem{warning}, 10), invalid)
	want := []registry.Problem{
		warning,
		{Severity: registry.Invalid, Value: strings.Repeat("v", brief.MaxText) + "...", Reason: "wrong"},
		{Severity: registry.Warning, Reason: "9 more problems are not listed", Remedy: "mend the others to see them"},
	}
	got := brief.Problems(all, 3)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if !slices.Equal(brief.Problems(got, 3), got) || all[10] != invalid {
		t.Error("a brief list changed on a second pass, or the argument did")
	}
}
