package validate

import (
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Within Envoy's limits, with room for each % of a header's value to be escaped.
const (
	maxHeaderBytes    = 8192 // of a name or a value
	maxQueryNameBytes = 1024
)

// HeaderName checks the name of a header to be read, which may be a pseudo-header.
func (f Field) HeaderName(name string) {
	if f.AtMost(len(name), maxHeaderBytes, "bytes") && !httpguts.ValidHeaderFieldName(strings.TrimPrefix(name, ":")) {
		f.Invalid(name, "not a header name", "use letters, digits and '-'")
	}
}

// HeaderText checks text that ends up in a header.
func (f Field) HeaderText(text string) {
	if f.AtMost(len(text), maxHeaderBytes, "bytes") && !httpguts.ValidHeaderFieldValue(text) {
		f.Invalid(text, "has a line break or another control character", "remove it")
	}
}

// URLPart checks text that ends up in a URL.
func (f Field) URLPart(text string) {
	if strings.ContainsAny(text, " \t") {
		f.Invalid(text, "has white space", "remove it, or write a space as %20")
	}
	f.HeaderText(text)
}

// QueryName checks the name of a query parameter.
func (f Field) QueryName(name string) {
	if name == "" {
		f.Invalid("", "a query parameter has no name", "name it")
	}
	f.AtMost(len(name), maxQueryNameBytes, "bytes in a name")
}

// IsAuthority reports whether a header name is one of the two for a request's host.
func IsAuthority(header string) bool {
	return strings.EqualFold(header, "host") || strings.EqualFold(header, ":authority")
}
