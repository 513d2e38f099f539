package validate

import (
	"slices"
	"strings"
)

const (
	maxClaimBytes = 1024
	maxClaimDepth = 16
)

// ClaimPath reads "[a][b]" as the names that lead to a nested claim. It returns nil for any other form.
func ClaimPath(brackets string) []string {
	inner, opened := strings.CutPrefix(brackets, "[")
	inner, closed := strings.CutSuffix(inner, "]")
	if !opened || !closed {
		return nil
	}
	return strings.Split(inner, "][")
}

// Claim checks the path that has been read from a claim's written name.
func (f Field) Claim(written string, path []string, example string) {
	malformed := func(name string) bool { return name == "" || strings.ContainsAny(name, "[]") }
	if len(path) == 0 || slices.ContainsFunc(path, malformed) {
		f.Invalid(written, "names no claim", "write it like "+example)
	}
	f.AtMost(len(written), maxClaimBytes, "bytes")
	f.AtMost(len(path), maxClaimDepth, "levels")
}
