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

// IsWildcard reports whether a hostname stands for many.
func IsWildcard(host string) bool { return strings.HasPrefix(host, "*") }

// Enclosing returns the narrowest wildcard of whole labels that covers a name: "*.b.c" for "a.b.c",
// for "*.b.c" and for "*-a.b.c", and "*" for a name without dots. It is a wildcard's key in an index.
func Enclosing(host string) string {
	if dot := strings.IndexByte(host, '.'); dot >= 0 {
		return "*" + host[dot:]
	}
	return "*"
}

// Wider returns the wildcard that is one label shorter than one from [Enclosing], or "" after "*".
func Wider(wildcard string) string {
	if domain, found := strings.CutPrefix(wildcard, "*."); found {
		return Enclosing(domain)
	}
	return ""
}

// Wildcards returns the keys of all wildcards that may cover a name, the narrowest first.
func Wildcards(host string) (keys []string) {
	for key := Enclosing(host); key != ""; key = Wider(key) {
		keys = append(keys, key)
	}
	return keys
}
