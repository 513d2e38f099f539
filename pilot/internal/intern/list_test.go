package intern_test

import (
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/pilot/internal/intern"
)

func TestListsCompareByTheirItems(t *testing.T) {
	lists := [][]string{nil, {""}, {"a"}, {"a", "b"}, {"b", "a"}, {"a", "b", "b"}}
	for i, a := range lists {
		if got := intern.Of(a).Slice(); !slices.Equal(got, a) {
			t.Errorf("Of(%q).Slice() = %q", a, got)
		}
		for j, b := range lists {
			if equal := intern.Of(a) == intern.Of(slices.Clone(b)); equal != (i == j) {
				t.Errorf("Of(%q) == Of(%q) is %v", a, b, equal)
			}
		}
	}
}
