package manifest

import (
	"bytes"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
)

// parseYAML parses each document on its own, as kubectl does.
func (r *reader) parseYAML(text []byte, visit func(*yaml.Node)) {
	start, startLine := 0, 0
	flush := func(end int) {
		document := text[start:end]
		if len(bytes.TrimSpace(document)) == 0 || string(document) == "---\n" || !r.admitObject(startLine+1) {
			return
		}
		estimate := estimateEntries(document)
		if estimate > MaxDocumentEntries {
			r.fail(startLine+1, largeDocument.reason+", judging by its punctuation", largeDocument.remedy)
			return
		}
		switch root, err := parseDocument(document); {
		case err != nil:
			f := r.diagnose(document, err)
			r.fail(startLine+f.line, f.reason, f.remedy)
			r.admitEntries(startLine+1, estimate) // it cost as much as a sound one
		case root != nil:
			shiftLines(root, startLine)
			visit(root)
		}
	}
	offset, number := 0, 0
	for line := range bytes.Lines(text) {
		switch {
		case isMarker(line, "---"):
			flush(offset)
			start, startLine = offset, number
		case isMarker(line, "..."), isMarker(line, "%YAML"), isMarker(line, "%TAG"):
			flush(offset)
			start, startLine = offset+len(line), number+1
		}
		offset += len(line)
		number++
	}
	flush(len(text))
}

func isMarker(line []byte, marker string) bool {
	rest, found := bytes.CutPrefix(line, []byte(marker))
	return found && (len(rest) == 0 || rest[0] == '\n' || rest[0] == ' ' || rest[0] == '\t')
}

// parseDocument returns nil for an empty document.
func parseDocument(text []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, excess yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// The decoder stops where a document could end, such as at a line that is indented too little.
	if err := decoder.Decode(&excess); !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, errExcess)
	}
	if len(document.Content) == 0 || isNull(document.Content[0]) {
		return nil, nil
	}
	return document.Content[0], nil
}

var errExcess = errors.New("text follows the end of the document")

func shiftLines(node *yaml.Node, by int) {
	node.Line += by
	for _, child := range node.Content {
		shiftLines(child, by)
	}
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
