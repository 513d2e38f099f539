package rules

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	networking "istio.io/api/networking/v1alpha3"
)

// Within Envoy's limits, with room for each % of a value to be escaped.
const (
	maxHeaderBytes = 8192 // of a name or a value
	maxHeaderEdits = 1000
)

// headerName checks the name of a header to be read, which may be a pseudo-header.
func (f field) headerName(name string) {
	if f.atMost(len(name), maxHeaderBytes, "bytes") && !httpguts.ValidHeaderFieldName(strings.TrimPrefix(name, ":")) {
		f.invalid(name, "not a header name", "use letters, digits and '-'")
	}
}

// headerText checks text that ends up in a header.
func (f field) headerText(text string) {
	if f.atMost(len(text), maxHeaderBytes, "bytes") && !httpguts.ValidHeaderFieldValue(text) {
		f.invalid(text, "has a line break or another control character", "remove it")
	}
}

// urlPart checks text that ends up in a URL.
func (f field) urlPart(text string) {
	if strings.ContainsAny(text, " \t") {
		f.invalid(text, "has white space", "remove it, or write a space as %20")
	}
	f.headerText(text)
}

func (f field) headerEdits(h *networking.Headers) {
	f.at("request").headerOperations(h.GetRequest(), true)
	f.at("response").headerOperations(h.GetResponse(), false)
}

func (f field) headerOperations(ops *networking.Headers_HeaderOperations, ofRequest bool) {
	f.atMost(len(ops.GetSet())+len(ops.GetAdd()), maxHeaderEdits, "headers to set and add")
	f.at("set").writtenHeaders(ops.GetSet(), ofRequest)
	f.at("add").writtenHeaders(ops.GetAdd(), ofRequest)
	for i, name := range ops.GetRemove() {
		f.at("remove").item(i).editableHeader(name)
	}
}

var envoyVariable = regexp.MustCompile(`%%|%[A-Z][A-Z_]{2,}(\(.*\))?%`)

func (f field) writtenHeaders(headers map[string]string, ofRequest bool) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		value := headers[name]
		if ofRequest && IsAuthority(name) {
			f.at(name).urlPart(value)
			continue
		}
		f.editableHeader(name)
		f.at(name).headerText(value)
		if envoyVariable.MatchString(value) {
			f.at(name).warn(value, "is sent as written: Envoy's %VARIABLES% and %% are not expanded", "write the value itself")
		}
	}
}

func (f field) editableHeader(name string) {
	if IsAuthority(name) || strings.HasPrefix(name, ":") {
		f.invalid(name, "this header cannot be changed here", "use rewrite to change a request's path or authority")
		return
	}
	f.headerName(name)
}
