package layout

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	helmUpgrade = regexp.MustCompile("helm upgrade( +[^ `\n]+){2,}")
	keepsValues = regexp.MustCompile(`reuse-values| -f | --values`)
)

// Given any --set, helm forgets the values of the last release unless it is told otherwise.
func TestNoHelmUpgradeInTheDocsDropsValues(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	found := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, command := range helmUpgrade.FindAllString(strings.ReplaceAll(string(text), "\\\n", ""), -1) {
			if found++; !keepsValues.MatchString(command) {
				t.Errorf("%s: add --reuse-values to: %s", page, command)
			}
		}
	}
	if found == 0 {
		t.Error("the docs have no helm upgrade")
	}
}
