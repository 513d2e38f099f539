package layout

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```")
	link        = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)\s]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchors names a page's headings as GitHub does.
func anchors(text string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhereAndTheReadmeListsEveryPage(t *testing.T) {
	readme := filepath.Join(root, "README.md")
	reference, _ := filepath.Glob(filepath.Join(root, "docs/*.md")) // the patterns are well formed
	tasks, _ := filepath.Glob(filepath.Join(root, "docs/tasks/*.md"))
	listed := map[string]bool{readme: true}
	for _, page := range slices.Concat([]string{readme}, reference, tasks) {
		if !listed[page] {
			t.Errorf("README.md has no link to %s", page)
		}
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if page == readme {
				listed[target] = true
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(prose(t, target)), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}
