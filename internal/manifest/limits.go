package manifest

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// The limits on one file. An entry is a field or a list item. Memory follows entries, not bytes:
// two bytes can make one, and it then takes some hundreds.
const (
	MaxSize            = 16 << 20  // bytes
	MaxExpansion       = 4 << 20   // bytes that YAML aliases may add
	MaxDepth           = 100       // levels of nesting
	MaxObjects         = 200_000   // documents and items of Lists
	MaxEntries         = 1_500_000 // in all its documents
	MaxDocumentEntries = 1_000_000 // in one document, which may be a List
	MaxObjectEntries   = 200_000   // in one object
)

var (
	tooDeep       = fmt.Sprintf("nested deeper than the limit of %d levels", MaxDepth)
	largeDocument = fault{
		reason: fmt.Sprintf("the document has more than the limit of %d fields and list items", MaxDocumentEntries),
		remedy: "split it into several documents",
	}
)

// admitObject counts a document or an item of a List, and reports whether the file is to be read on.
func (r *reader) admitObject(line int) bool {
	if r.objects++; r.objects > MaxObjects {
		r.giveUp(line, fmt.Sprintf("the file has more than the limit of %d objects", MaxObjects))
	}
	return !r.stopped
}

// admitEntries counts a document's entries, and reports whether the file is to be read on.
func (r *reader) admitEntries(line, count int) bool {
	if r.entries += count; r.entries > MaxEntries {
		r.giveUp(line, fmt.Sprintf("the file has more than the limit of %d fields and list items", MaxEntries))
	}
	return !r.stopped
}

func (r *reader) giveUp(line int, reason string) {
	if !r.stopped {
		r.fail(line, reason, "split it into several files")
	}
	r.stopped = true
}

// fits reports whether an expanded object is small enough to decode.
func (r *reader) fits(object *yaml.Node) bool {
	count := countEntries(object)
	if count > MaxObjectEntries {
		r.fail(object.Line, fmt.Sprintf("the object has %d fields and list items", count), fmt.Sprintf("keep to the limit of %d", MaxObjectEntries))
	}
	return count <= MaxObjectEntries
}

func countEntries(node *yaml.Node) int {
	count := len(node.Content)
	if node.Kind == yaml.MappingNode {
		count /= 2
	}
	for _, child := range node.Content {
		count += countEntries(child)
	}
	return count
}

// estimateEntries counts the punctuation that can start an entry or a comment in YAML, within
// strings too. The parser builds a whole document before it returns, so it must be asked first.
func estimateEntries(text []byte) (count int) {
	for i, c := range text {
		// A byte beyond ASCII may begin one of Unicode's line breaks.
		blankFollows := i+1 == len(text) || text[i+1] <= ' ' || text[i+1] >= 0x80
		switch c {
		case ',', '[', '{', '?', '#':
			count++
		case '-':
			if blankFollows {
				count++
			}
		case ':':
			if blankFollows || i > 0 && bytes.IndexByte([]byte(`"']} `), text[i-1]) >= 0 {
				count++
			}
		}
	}
	return count
}
