package inject

import (
	"encoding/json"
	"strconv"
)

// A Patch is a JSON patch (RFC 6902).
type Patch []Operation

// An Operation is one step of a [Patch].
type Operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// add also replaces a field that is there.
func (p *Patch) add(path string, value any) {
	encoded, _ := json.Marshal(value) // API types always encode
	*p = append(*p, Operation{Op: "add", Path: path, Value: encoded})
}

func (p *Patch) remove(path string) { *p = append(*p, Operation{Op: "remove", Path: path}) }

// prepend puts items before those of a list of the given length.
func prepend[T any](p *Patch, path string, length int, items []T) { insert(p, path, length, 0, items) }

// extend puts items after those of a list of the given length.
func extend[T any](p *Patch, path string, length int, items []T) {
	insert(p, path, length, length, items)
}

func insert[T any](p *Patch, path string, length, at int, items []T) {
	if length == 0 && len(items) > 0 { // the list may be absent
		p.add(path, items)
		return
	}
	for i, item := range items {
		p.add(path+"/"+strconv.Itoa(at+i), item)
	}
}
