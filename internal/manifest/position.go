package manifest

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/registry"
)

// Position returns "file:line" for a field such as "spec.ports[0].number". For a field that is not
// written it gives the nearest enclosing one that is, and for "" the document.
func (d Document) Position(field string) string {
	node, line := d.root, d.root.Line
	for field != "" {
		var label *yaml.Node
		if label, node, field = descend(node, field); node == nil {
			break
		}
		line = label.Line
	}
	return position(d.file, line)
}

// Locate returns the problems, each with the Position of its Field, and made brief.
func (d Document) Locate(problems []registry.Problem) []registry.Problem {
	located := slices.Clone(brief.Problems(problems, brief.MaxProblems))
	for i, p := range located {
		located[i].Position = d.Position(p.Field)
	}
	return located
}

// descend follows the first step of a path: ".key", "[key]" or "[index]". It returns the node that
// introduces the step's value, that value or nil, and the rest of the path.
func descend(node *yaml.Node, path string) (label, value *yaml.Node, rest string) {
	path = strings.TrimPrefix(path, ".")
	name, after := path, ""
	if strings.HasPrefix(path, "[") {
		name, after, _ = strings.Cut(path[1:], "]")
		name = strings.Trim(name, `"`)
	} else if end := strings.IndexAny(path, ".["); end > 0 {
		name, after = path[:end], path[end:]
	}
	if node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i], after
		}
		return nil, nil, ""
	}
	for pair := range slices.Chunk(node.Content, 2) {
		switch key := pair[0].Value; {
		case key == path: // a label's key may hold dots
			return pair[0], pair[1], ""
		case key == name, value == nil && len(key) <= 2*len(name) && strings.EqualFold(strings.ReplaceAll(key, "_", ""), name):
			label, value = pair[0], pair[1]
		}
	}
	return label, value, after
}

func position(file string, line int) string { return file + ":" + strconv.Itoa(line) }
