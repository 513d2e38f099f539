package kinds

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/fairway-mesh/fairway/registry"
)

// DecodeStruct is [DecodeMessage] for an empty struct with JSON tags, such as a Kubernetes object.
// Unknown fields of a status are no problem: servers write those, not people.
func DecodeStruct[T any](text []byte, into *T, path string) []registry.Problem {
	if len(text) == 0 {
		return nil
	}
	if unknown, err := kjson.UnmarshalStrict(text, into, kjson.DisallowUnknownFields); err == nil && len(unknown) == 0 {
		return nil
	}
	*into = *new(T)
	s := structSalvage{salvage: salvage{root: path}, fields: map[reflect.Type]map[string][]int{}}
	s.value(text, reflect.ValueOf(into).Elem(), path)
	return s.result()
}

// A structSalvage reads what the JSON decoder refused, one field at a time. The decoder would name
// only the first wrong type, and not say which item of a list has it.
type structSalvage struct {
	salvage
	fields map[reflect.Type]map[string][]int // the results of jsonFields
}

// value fills into, and reports whether text has its type. If not, the caller keeps nothing of it.
func (s *structSalvage) value(text []byte, into reflect.Value, path string) bool {
	t := into.Type()
	switch kind := t.Kind(); {
	case isNull(text), decodesItself(t):
	case kind == reflect.Pointer:
		target := reflect.New(t.Elem())
		ok := s.value(text, target.Elem(), path)
		if ok {
			into.Set(target)
		}
		return ok
	case kind == reflect.Struct:
		return s.structure(text, into, path)
	case kind == reflect.Map && t.Key().Kind() == reflect.String:
		return s.mapping(text, into, path)
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return s.slice(text, into, path)
	}
	if kjson.UnmarshalCaseSensitivePreserveInts(text, into.Addr().Interface()) != nil {
		into.SetZero()
		s.wrongType(path, text, wantedByType(t))
		return false
	}
	return true
}

func (s *structSalvage) structure(text []byte, into reflect.Value, path string) bool {
	fields, cached := s.fields[into.Type()]
	if !cached {
		fields = jsonFields(into.Type())
		s.fields[into.Type()] = fields
	}
	members, ok := s.object(text, path)
	for _, key := range slices.Sorted(maps.Keys(members)) {
		at := FieldPath(path, key)
		if index, known := fields[key]; known {
			s.value(members[key], into.FieldByIndex(index), at)
		} else if !strings.HasPrefix(at, "status.") {
			s.unknownField(path, key, func() []string { return slices.Sorted(maps.Keys(fields)) })
		}
	}
	return ok
}

func (s *structSalvage) mapping(text []byte, into reflect.Value, path string) bool {
	members, ok := s.object(text, path)
	if ok {
		into.Set(reflect.MakeMap(into.Type()))
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if entry := reflect.New(into.Type().Elem()).Elem(); s.value(members[key], entry, FieldPath(path, key)) {
			into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), entry)
		}
	}
	return ok
}

func (s *structSalvage) slice(text []byte, into reflect.Value, path string) bool {
	items, ok := s.items(text, path)
	if ok {
		into.Set(reflect.MakeSlice(into.Type(), 0, len(items)))
	}
	for i, item := range items {
		if element := reflect.New(into.Type().Elem()).Elem(); s.value(item, element, itemPath(path, i)) {
			into.Set(reflect.Append(into, element))
		}
	}
	return ok
}

func decodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// jsonFields returns the indexes of a struct's fields by their JSON names, inlined ones included.
func jsonFields(t reflect.Type) map[string][]int {
	fields := map[string][]int{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			for inlined, index := range jsonFields(field.Type) {
				if _, shadowed := fields[inlined]; !shadowed {
					fields[inlined] = slices.Concat(field.Index, index)
				}
			}
		case name != "" && name != "-":
			fields[name] = field.Index
		}
	}
	return fields
}

func wantedByType(t reflect.Type) want {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[metav1.Time]():
		return wantTime
	case decodesItself(t):
		return wantScalar
	case kind == reflect.String, kind == reflect.Slice: // bytes are written in base64
		return wantString
	case kind == reflect.Bool:
		return wantBool
	case kind == reflect.Float32, kind == reflect.Float64:
		return wantNumber
	}
	return wantInteger
}
