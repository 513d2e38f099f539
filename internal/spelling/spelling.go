// Package spelling finds the names that a mistyped word was probably meant to be.
package spelling

import (
	"cmp"
	"slices"
	"strings"
)

// maxLength bounds the work spent on one word. It is the length of the longest hostname.
const maxLength = 253

// Near returns the names that are a few slips away from word, the nearest first. Case is ignored.
func Near(word string, names []string) []string {
	if len(word) > maxLength {
		return nil
	}
	word = strings.ToLower(word)
	allowed := min(1+len(word)/4, 3)
	slips := map[string]int{}
	var near []string
	for _, name := range names {
		if len(name) > len(word)+allowed || len(word) > len(name)+allowed {
			continue
		}
		if d := distance(word, strings.ToLower(name)); d <= allowed {
			slips[name] = d
			near = append(near, name)
		}
	}
	slices.SortFunc(near, func(a, b string) int { return cmp.Or(cmp.Compare(slips[a], slips[b]), cmp.Compare(a, b)) })
	return slices.Compact(near)
}

// Remedy says what to write in place of word: the nearest of names or, if they are few, all of them.
func Remedy(word string, names []string) string {
	const few = 12
	if near := Near(word, names); len(near) > 0 {
		return `did you mean "` + near[0] + `"?`
	}
	if len(names) == 0 || len(names) > few {
		return "check its spelling and indentation, or remove it"
	}
	return "use one of " + strings.Join(names, ", ")
}

// distance counts the insertions, deletions, substitutions and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range len(b) {
			substitution := previous[j]
			if a[i] != b[j] {
				substitution++
			}
			row[j+1] = min(substitution, previous[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
