package manifest

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fairway-mesh/fairway/internal/brief"
)

// A nesting says how a node was reached.
type nesting struct {
	depth int
	alias *yaml.Node // the outermost alias on the way, if any
}

// expand returns the tree with aliases and merge keys replaced by what they stand for, and with
// each mapping's keys distinct scalars. All that reads a tree afterwards relies on that.
func (r *reader) expand(node *yaml.Node, in nesting) (*yaml.Node, *fault) {
	if in.depth++; in.depth > MaxDepth {
		return nil, &fault{node.Line, tooDeep, "flatten it, and let no anchor contain an alias of itself"}
	}
	if in.alias != nil {
		const perNode = 8 // so that empty values count too
		if f := r.grow(in.alias.Line, perNode+len(node.Value)); f != nil {
			return nil, f
		}
	}
	switch node.Kind {
	case yaml.AliasNode:
		if in.alias == nil {
			in.alias = node
		}
		return r.expand(node.Alias, in)
	case yaml.ScalarNode:
		if r.damaged && strings.Contains(node.Value, replacement) {
			return nil, &fault{node.Line, "the text is not valid UTF-8 or UTF-16", "save the file as UTF-8"}
		}
		return node, nil
	}
	if in.alias != nil { // the anchor's own node may be in the middle of its expansion
		node = &yaml.Node{Kind: node.Kind, Line: node.Line, Content: slices.Clone(node.Content)}
	}
	for i, child := range node.Content {
		expanded, f := r.expand(child, in)
		if f != nil {
			return nil, f
		}
		node.Content[i] = expanded
	}
	if node.Kind == yaml.MappingNode {
		return node, r.settleKeys(node)
	}
	return node, nil
}

// grow counts towards [MaxExpansion].
func (r *reader) grow(line, size int) *fault {
	if r.expanded += size; r.expanded <= MaxExpansion {
		return nil
	}
	reason := fmt.Sprintf("aliases and merge keys expand to more than the limit of %d MiB for a file", MaxExpansion>>20)
	return &fault{line, reason, "use fewer of them, or split the file"}
}

// settleKeys refuses repeated keys, and replaces "<<" by the pairs that it brings and the mapping lacks.
func (r *reader) settleKeys(mapping *yaml.Node) *fault {
	var merged []*yaml.Node
	pairs := make([]*yaml.Node, 0, len(mapping.Content))
	lines := make(map[string]int, len(mapping.Content)/2)
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		switch line, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return &fault{key.Line, "a field's name must be plain text", "if this is a template, render it first"}
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case repeated && key.Value == "apiVersion":
			return &fault{key.Line, fmt.Sprintf("apiVersion is already set on line %d", line), `put a line "---" between objects`}
		case repeated:
			return &fault{key.Line, fmt.Sprintf("%q is already set on line %d", brief.Text(key.Value, 80), line), "keep one of the two"}
		default:
			lines[key.Value] = key.Line
			pairs = append(pairs, key, value)
		}
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			return &fault{source.Line, `"<<" can merge only objects`, ""}
		}
		if f := r.grow(source.Line, len(source.Content)); f != nil { // nested merges copy a pair at each level
			return f
		}
		for pair := range slices.Chunk(source.Content, 2) {
			if _, set := lines[pair[0].Value]; !set {
				lines[pair[0].Value] = pair[0].Line
				pairs = append(pairs, pair...)
			}
		}
	}
	mapping.Content = pairs
	return nil
}
