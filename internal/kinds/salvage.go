package kinds

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/registry"
)

// A salvage reads a message that protojson refused, one field at a time. Each leaf still goes
// through protojson, so a value means the same whether or not its neighbours are readable.
type salvage struct {
	problems []registry.Problem
}

func (s *salvage) message(text []byte, into protoreflect.Message, path string) {
	members, ok := s.object(text, path)
	if !ok {
		return
	}
	fields := into.Descriptor().Fields()
	written := map[protoreflect.FullName]string{} // by field or oneof: the key that set it
	for _, key := range slices.Sorted(maps.Keys(members)) {
		value, at := members[key], FieldPath(path, key)
		field := fields.ByJSONName(key)
		if field == nil {
			field = fields.ByTextName(key)
		}
		if field == nil {
			s.problems = append(s.problems, UnknownField(at, key, jsonNames(fields)))
			continue
		}
		if isNull(value) {
			continue
		}
		slot := field.FullName()
		if oneof := field.ContainingOneof(); oneof != nil {
			slot = oneof.FullName()
		}
		if rival, taken := written[slot]; taken {
			s.problems = append(s.problems, registry.Problem{
				Severity: registry.Invalid, Field: at, Reason: "cannot be set together with " + rival, Remedy: "keep one of the two",
			})
			continue
		}
		written[slot] = key
		s.field(value, place{into, field, at})
	}
}

// A place is where a value is to be stored.
type place struct {
	parent protoreflect.Message
	field  protoreflect.FieldDescriptor
	path   string
}

func (s *salvage) field(text []byte, to place) {
	switch {
	case to.field.IsList():
		s.list(text, to)
	case to.field.IsMap():
		s.entries(text, to)
	case hasFields(to.field):
		if s.isObject(text, to.path) {
			s.message(text, to.parent.Mutable(to.field).Message(), to.path)
		}
	default:
		s.leaf(text, to, "", "")
	}
}

func (s *salvage) list(text []byte, to place) {
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil {
		s.problems = append(s.problems, WrongType(to.path, text, WantList))
		return
	}
	for i, item := range items {
		at := fmt.Sprintf("%s[%d]", to.path, i)
		if !hasFields(to.field) {
			s.leaf(item, place{to.parent, to.field, at}, "[", "]")
		} else if s.isObject(item, at) {
			s.message(item, to.parent.Mutable(to.field).List().AppendMutable().Message(), at)
		}
	}
}

func (s *salvage) entries(text []byte, to place) {
	members, _ := s.object(text, to.path)
	for _, key := range slices.Sorted(maps.Keys(members)) {
		value, at := members[key], FieldPath(to.path, key)
		if !hasFields(to.field.MapValue()) || to.field.MapKey().Kind() != protoreflect.StringKind {
			quoted, _ := json.Marshal(key) // a string always encodes
			s.leaf(value, place{to.parent, to.field, at}, "{"+string(quoted)+":", "}")
		} else if s.isObject(value, at) {
			entry := to.parent.Mutable(to.field).Map().Mutable(protoreflect.ValueOfString(key).MapKey())
			s.message(value, entry.Message(), at)
		}
	}
}

// leaf stores one value, which before and after make into a list or map of one if the field is such.
func (s *salvage) leaf(text []byte, to place, before, after string) {
	element := to.field
	if element.IsMap() {
		element = element.MapValue()
	}
	value := text
	if m := element.Message(); m != nil && m.Name() == "Duration" {
		value = inSeconds(text)
	}
	part := to.parent.New().Interface()
	if protojson.Unmarshal(fmt.Appendf(nil, "{%q:%s%s%s}", to.field.JSONName(), before, value, after), part) != nil {
		s.problems = append(s.problems, wrongLeaf(to.path, text, element))
		return
	}
	proto.Merge(to.parent.Interface(), part)
}

func (s *salvage) object(text []byte, path string) (members map[string]json.RawMessage, ok bool) {
	if isNull(text) || json.Unmarshal(text, &members) != nil {
		s.problems = append(s.problems, WrongType(path, text, WantObject))
		return nil, false
	}
	return members, true
}

// isObject is asked before a message is allocated, as an empty message can mean "match everything".
func (s *salvage) isObject(text []byte, path string) bool {
	if !bytes.HasPrefix(text, []byte("{")) {
		s.problems = append(s.problems, WrongType(path, text, WantObject))
		return false
	}
	return true
}

// inSeconds rewrites a duration such as "1h30m" in protobuf's form, and leaves anything else alone.
func inSeconds(text []byte) []byte {
	var written string
	if json.Unmarshal(text, &written) != nil {
		return text
	}
	duration, err := time.ParseDuration(written)
	if err != nil {
		return text
	}
	seconds, _ := protojson.Marshal(durationpb.New(duration)) // every time.Duration is in range
	return seconds
}

func wrongLeaf(path string, text []byte, field protoreflect.FieldDescriptor) registry.Problem {
	if enum := field.Enum(); enum != nil {
		names := make([]string, enum.Values().Len())
		for i := range names {
			names[i] = string(enum.Values().Get(i).Name())
		}
		value := shown(text)
		return registry.Problem{
			Severity: registry.Invalid, Field: path, Value: value, Reason: "not a value of this field", Remedy: spelling.Remedy(value, names),
		}
	}
	return WrongType(path, text, wanted(field))
}

func wanted(field protoreflect.FieldDescriptor) Want {
	switch field.Kind() {
	case protoreflect.MessageKind:
		message := field.Message()
		switch wrapped := message.Fields().ByName("value"); {
		case message.Name() == "Duration":
			return wantDuration
		case message.Name() == "Timestamp":
			return WantTime
		case wrapped != nil && !hasFields(field):
			return wanted(wrapped)
		}
		return WantObject
	case protoreflect.StringKind, protoreflect.BytesKind:
		return WantString
	case protoreflect.BoolKind:
		return WantBool
	case protoreflect.DoubleKind, protoreflect.FloatKind:
		return wantNumber
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind:
		return wantNatural
	default:
		return WantInteger
	}
}

// hasFields reports whether a field holds messages that JSON spells out, as the well-known types are not.
func hasFields(field protoreflect.FieldDescriptor) bool {
	return field.Message() != nil && field.Message().ParentFile().Package() != "google.protobuf"
}

func jsonNames(fields protoreflect.FieldDescriptors) []string {
	names := make([]string, fields.Len())
	for i := range names {
		names[i] = fields.Get(i).JSONName()
	}
	return names
}

func isNull(text []byte) bool { return string(text) == "null" }
