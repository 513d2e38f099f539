package migration

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	mesh "istio.io/api/mesh/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/kinds"
)

// A tree is mesh config as decoded JSON. The message would not do: it cannot tell an unset field from
// `enableTracing: false` or `mode: REGISTRY_ONLY`, which are zero values.
type tree = map[string]any

// parseMesh returns mesh config under the fields' JSON names, and the paths of those that the API lacks.
func parseMesh(text []byte) (parsed tree, unknown []string, err error) {
	if err := yaml.Unmarshal(text, &parsed); err != nil {
		return nil, nil, err
	}
	return normalize(parsed, new(mesh.MeshConfig).ProtoReflect().Descriptor(), "", &unknown), unknown, nil
}

func normalize(written tree, message protoreflect.MessageDescriptor, path string, unknown *[]string) tree {
	normal := tree{}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		field := message.Fields().ByJSONName(key)
		if field == nil {
			field = message.Fields().ByTextName(key)
		}
		switch {
		case written[key] == nil:
		case field == nil:
			*unknown = append(*unknown, kinds.FieldPath(path, key))
		default:
			normal[field.JSONName()] = normalizeField(written[key], field, kinds.FieldPath(path, field.JSONName()), unknown)
		}
	}
	return normal
}

func normalizeField(value any, field protoreflect.FieldDescriptor, path string, unknown *[]string) any {
	message := field.Message()
	if message == nil || field.IsMap() || message.ParentFile().Package() == "google.protobuf" {
		return value
	}
	switch value := value.(type) {
	case tree:
		return normalize(value, message, path, unknown)
	case []any:
		for i := range value {
			value[i] = normalizeField(value[i], field, path+"["+strconv.Itoa(i)+"]", unknown)
		}
	}
	return value
}

func encode(value any) []byte {
	encoded, _ := json.Marshal(value) // it was decoded from JSON
	return encoded
}

// without returns a value less what a path such as "a.b[1].c" names. It shares the rest.
func without(value any, path string) (rest any, found bool) {
	path = strings.TrimPrefix(path, ".")
	switch value := value.(type) {
	case tree:
		key := path
		if _, whole := value[path]; !whole { // a map's key may have dots
			key = path[:strings.IndexAny(path+".", ".[")]
		}
		edited := maps.Clone(value)
		if key == path {
			_, found = value[key]
			delete(edited, key)
		} else {
			edited[key], found = without(value[key], path[len(key):])
		}
		if found {
			return edited, true
		}
	case []any:
		index, below, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
		i, err := strconv.Atoi(index)
		if err != nil || i < 0 || i >= len(value) {
			break
		}
		edited := slices.Clone(value)
		if below == "" {
			return slices.Delete(edited, i, i+1), true
		}
		edited[i], found = without(value[i], below)
		return edited, found
	}
	return value, false
}

// child returns the object under a key, which it adds if need be.
func child(parent tree, key string) tree {
	below, isObject := parent[key].(tree)
	if !isObject {
		below = tree{}
		parent[key] = below
	}
	return below
}
