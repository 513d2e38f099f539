// Package hostmatch compares hostnames that may be wildcards.
package hostmatch

import "strings"

// Covers reports whether pattern matches every name that host does. Either may be a wildcard.
func Covers(pattern, host string) bool {
	if suffix, wildcard := strings.CutPrefix(pattern, "*"); wildcard {
		return strings.HasSuffix(host, suffix)
	}
	return pattern == host
}
