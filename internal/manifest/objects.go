package manifest

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// visitObjects finds the objects that an expanded tree holds. The items of a list such as
// ServiceList may leave their type to the list, which implied then names.
func (r *reader) visitObjects(node *yaml.Node, implied Document, visit func(Document)) {
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			if r.admitObject(item.Line) {
				r.visitObjects(item, implied, visit)
			}
		}
		return
	}
	if node.Kind != yaml.MappingNode {
		r.fail(node.Line, "not an object", `an object has the fields apiVersion, kind and metadata, each followed by ": "`)
		return
	}
	metadata := child(node, "metadata")
	object := Document{
		APIVersion: cmp.Or(scalar(node, "apiVersion"), implied.APIVersion),
		Kind:       cmp.Or(scalar(node, "kind"), implied.Kind),
		Namespace:  scalar(metadata, "namespace"),
		Name:       scalar(metadata, "name"),
		file:       r.file,
		root:       node,
	}
	if itemKind, isList := strings.CutSuffix(object.Kind, "List"); isList {
		items := child(node, "items")
		switch {
		case items != nil && isNull(items):
			return
		case items != nil && itemKind == "":
			r.visitObjects(items, Document{}, visit)
			return
		case items != nil:
			r.visitObjects(items, Document{APIVersion: object.APIVersion, Kind: itemKind}, visit)
			return
		case itemKind == "":
			r.fail(node.Line, `the List has no "items"`, "check the spelling of its fields")
			return
		}
	}
	if missing := object.missing(); missing != "" {
		r.fail(node.Line, `the object has no "`+missing+`"`, "add it, or check its spelling and indentation")
		return
	}
	if r.fits(node) {
		object.JSON = appendJSON(nil, node)
		visit(object)
	}
}

// missing names the part of its type that a document lacks, if it seems meant as an object.
func (d Document) missing() string {
	has := func(key string) bool { return child(d.root, key) != nil }
	switch {
	case !slices.ContainsFunc([]string{"apiVersion", "kind", "metadata", "spec", "items"}, has):
		return ""
	case d.Kind == "":
		return "kind"
	case d.APIVersion == "":
		return "apiVersion"
	}
	return ""
}

// child returns the value of a key, or nil if node is no mapping that has it.
func child(node *yaml.Node, key string) *yaml.Node {
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

func scalar(node *yaml.Node, key string) string {
	if value := child(node, key); value != nil && !isNull(value) {
		return value.Value
	}
	return ""
}
