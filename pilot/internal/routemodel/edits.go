package routemodel

import (
	"cmp"
	"slices"
	"strings"
)

// MaxHeaderWrites is how many headers Envoy lets one [HeaderEdits] set and add.
const MaxHeaderWrites = 1000

// Edits change the headers of a request and of its response.
type Edits struct {
	Host     string      `json:"host,omitempty"` // of a request that is forwarded
	Request  HeaderEdits `json:"request,omitzero"`
	Response HeaderEdits `json:"response,omitzero"`
}

// HeaderEdits are applied in the order of their fields. They name neither Host nor a pseudo-header.
type HeaderEdits struct {
	Remove []string `json:"remove,omitempty"`
	Set    []Header `json:"set,omitempty"`
	Add    []Header `json:"add,omitempty"`
}

// A Header has its value as it is sent.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// IsZero reports whether the edits change nothing.
func (e Edits) IsZero() bool { return e.Host == "" && e.Request.IsZero() && e.Response.IsZero() }

// IsZero reports whether the edits change nothing.
func (h HeaderEdits) IsZero() bool { return len(h.Remove)+h.Writes() == 0 }

// Writes counts the headers that are set or added.
func (h HeaderEdits) Writes() int { return len(h.Set) + len(h.Add) }

// Then returns edits with the effect of e followed by next.
func (e Edits) Then(next Edits) Edits {
	return Edits{Host: cmp.Or(next.Host, e.Host), Request: e.Request.then(next.Request), Response: e.Response.then(next.Response)}
}

func (h HeaderEdits) then(next HeaderEdits) HeaderEdits {
	replaced := map[string]bool{}
	for _, name := range next.Remove {
		replaced[strings.ToLower(name)] = true
	}
	for _, header := range next.Set {
		replaced[strings.ToLower(header.Name)] = true
	}
	surviving := func(headers []Header) []Header {
		return slices.DeleteFunc(slices.Clone(headers), func(header Header) bool { return replaced[strings.ToLower(header.Name)] })
	}
	return HeaderEdits{
		Remove: slices.Concat(h.Remove, next.Remove),
		Set:    slices.Concat(surviving(h.Set), next.Set),
		Add:    slices.Concat(surviving(h.Add), next.Add),
	}
}
