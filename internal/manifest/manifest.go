// Package manifest reads YAML and JSON as people save it and as kubectl prints it.
//
// A value means here what it means to kubectl. Every error names a file and a line, one broken
// document does not hide the others, and the cost of a file is bounded by limits.
package manifest

import (
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
)

// A Document is one value of a file. [Parse] leaves the fields that name an object empty.
type Document struct {
	APIVersion, Kind string
	Namespace, Name  string // as written: either may be empty
	JSON             []byte // with aliases expanded and keys in their written order

	file string
	root *yaml.Node
}

// Decode fills a struct with JSON tags, such as a Kubernetes object, from the document. It returns a
// located problem for each field that is unknown or of the wrong type, and leaves those fields out.
func Decode[T any](d Document, into *T) []registry.Problem {
	return d.Locate(kinds.DecodeStruct(d.JSON, into, ""))
}

// An Error lists what is wrong with a file. Each problem has a Position.
type Error struct {
	Problems []registry.Problem
}

// Error returns a line for each of the first problems.
func (e *Error) Error() string {
	const most = 20
	var lines []string
	for _, p := range e.Problems[:min(len(e.Problems), most)] {
		lines = append(lines, p.String())
	}
	if len(e.Problems) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(e.Problems)-most))
	}
	return strings.Join(lines, "\n")
}

func asError(problems []registry.Problem) error {
	if len(problems) == 0 {
		return nil
	}
	return &Error{problems}
}

// ReadFile returns the content of a file, but never more than it takes to show that it is too large.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

// Parse returns the documents of the file called name, leaving out empty ones. If some are broken
// it returns the others, and an [*Error].
func Parse(name string, data []byte) ([]Document, error) {
	r := reader{file: name}
	var documents []Document
	r.parse(data, func(root *yaml.Node) {
		if r.fits(root) {
			documents = append(documents, Document{JSON: appendJSON(nil, root), file: name, root: root})
		}
	})
	return documents, asError(r.problems)
}

// Read is [Parse] for Kubernetes objects: it replaces each List by its items, and fills in the
// names of each object. A document that does not look like an object at all has no Kind.
func Read(name string, data []byte) ([]Document, error) {
	var objects []Document
	err := Visit(name, data, func(object Document) { objects = append(objects, object) })
	return objects, err
}

// Visit is [Read] for a caller that needs one object at a time, which takes far less memory.
func Visit(name string, data []byte, visit func(Document)) error {
	r := reader{file: name}
	r.parse(data, func(root *yaml.Node) { r.visitObjects(root, Document{}, visit) })
	return asError(r.problems)
}

// A reader holds the state of reading one file.
type reader struct {
	file     string
	damaged  bool // some bytes were not valid in the file's encoding
	problems []registry.Problem

	// What counts towards the limits.
	expanded, objects, entries, searched int
	stopped                              bool // the file as a whole is past a limit
}

// parse passes each document to visit, expanded.
func (r *reader) parse(data []byte, visit func(*yaml.Node)) {
	if len(data) > MaxSize {
		r.giveUp(1, fmt.Sprintf("the file is larger than the limit of %d MiB", MaxSize>>20))
		return
	}
	var text []byte
	text, r.damaged = normalize(data)
	accept := func(root *yaml.Node) {
		if !r.admitEntries(root.Line, countEntries(root)) {
			return
		}
		if expanded, f := r.expand(root, nesting{}); f != nil {
			r.fail(f.line, f.reason, f.remedy)
		} else {
			visit(expanded)
		}
	}
	if isJSON(text) {
		r.parseJSON(text, accept)
		return
	}
	r.parseYAML(text, accept) // which covers flow style, and JSON with comments
	if len(r.problems) > 0 && looksLikeJSON(text) && strings.HasSuffix(strings.ToLower(r.file), ".json") {
		asJSON := reader{file: r.file} // has better words for the fault
		if asJSON.parseJSON(text, func(*yaml.Node) {}); len(asJSON.problems) > 0 {
			r.problems = asJSON.problems
		}
	}
}

func (r *reader) fail(line int, reason, remedy string) {
	r.problems = append(r.problems, registry.Problem{
		Severity: registry.Invalid, Position: position(r.file, line), Reason: reason, Remedy: remedy,
	})
}

// A fault is what is wrong at one line.
type fault struct {
	line           int
	reason, remedy string
}
