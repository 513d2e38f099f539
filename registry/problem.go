package registry

import (
	"fmt"
	"strings"
)

// Severity says what a [Problem] does to its object.
type Severity string

const (
	// Invalid objects are left out. An invalid security policy fails closed instead.
	Invalid Severity = "invalid"
	// Unsupported marks a kind or field that Fairway does not implement.
	Unsupported Severity = "unsupported"
	// Warning marks something that is served as written, but may not be what was meant.
	Warning Severity = "warning"
)

// A Problem is one thing wrong with an object, in words for the person who wrote it.
type Problem struct {
	Severity Severity `json:"severity"`
	Position string   `json:"position,omitempty"` // "file:line", for an object from a file
	Field    string   `json:"field,omitempty"`    // such as "spec.ports[0].number"
	Value    string   `json:"value,omitempty"`
	Reason   string   `json:"reason"`
	Remedy   string   `json:"remedy,omitempty"`

	// Hosts are the hostnames, between spaces, that an object which is left out would have concerned.
	Hosts string `json:"-"`
}

// String returns the problem as one line.
func (p Problem) String() string {
	var b strings.Builder
	for _, place := range []string{p.Position, p.Field} {
		if place != "" {
			b.WriteString(place + ": ")
		}
	}
	if p.Value != "" {
		fmt.Fprintf(&b, "%q: ", p.Value)
	}
	b.WriteString(p.Reason)
	if p.Remedy != "" {
		b.WriteString("; " + p.Remedy)
	}
	return b.String()
}
