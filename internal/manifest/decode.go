package manifest

import (
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
)

// Decode fills a struct with JSON tags, such as a Kubernetes object, from the document. It returns a
// located problem for each field that is unknown or of the wrong type, and then the struct is not
// to be used. Unknown fields of the status are let pass: servers write those, not people.
func Decode[T any](d Document, into *T) []registry.Problem {
	unknown, err := kjson.UnmarshalStrict(d.JSON, into, kjson.DisallowUnknownFields)
	if err == nil && len(unknown) == 0 {
		return nil
	}
	problems := mismatches(d.root, reflect.TypeFor[T](), "")
	if err != nil && len(problems) == 0 {
		problems = []registry.Problem{{Severity: registry.Invalid, Reason: err.Error()}}
	}
	return d.Locate(problems)
}

// mismatches lists every place where a tree does not fit a type. The JSON decoder would name only
// the first, and not say which item of a list it is in.
func mismatches(node *yaml.Node, t reflect.Type, path string) []registry.Problem {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var problems []registry.Problem
	switch open := !decodesItself(t); {
	case open && t.Kind() == reflect.Struct && node.Kind == yaml.MappingNode:
		fields := jsonFields(t)
		for pair := range slices.Chunk(node.Content, 2) {
			name := pair[0].Value
			at := kinds.FieldPath(path, name)
			if field, known := fields[name]; known {
				problems = append(problems, mismatches(pair[1], field, at)...)
			} else if !strings.HasPrefix(at, "status.") {
				problems = append(problems, kinds.UnknownField(at, name, slices.Sorted(maps.Keys(fields))))
			}
		}
	case open && t.Kind() == reflect.Map && node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			problems = append(problems, mismatches(pair[1], t.Elem(), kinds.FieldPath(path, pair[0].Value))...)
		}
	case open && t.Kind() == reflect.Slice && node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			problems = append(problems, mismatches(item, t.Elem(), fmt.Sprintf("%s[%d]", path, i))...)
		}
	default:
		if value := appendJSON(nil, node); json.Unmarshal(value, reflect.New(t).Interface()) != nil {
			problems = append(problems, kinds.WrongType(path, value, wanted(t)))
		}
	}
	return problems
}

func decodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// jsonFields returns the types of a struct's fields by their JSON names.
func jsonFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(fields, jsonFields(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}

func wanted(t reflect.Type) kinds.Want {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[metav1.Time]():
		return kinds.WantTime
	case decodesItself(t):
		return kinds.WantScalar
	case kind == reflect.Struct, kind == reflect.Map:
		return kinds.WantObject
	case kind == reflect.Slice:
		return kinds.WantList
	case kind == reflect.String:
		return kinds.WantString
	case kind == reflect.Bool:
		return kinds.WantBool
	}
	return kinds.WantInteger
}
