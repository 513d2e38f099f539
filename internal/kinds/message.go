package kinds

import (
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

// DecodeMessage fills an empty message from JSON as Istio writes it: protobuf's mapping, with Go's
// durations besides. It keeps all that it can read, and returns a problem for each field that it
// cannot, with a Field that starts with path.
func DecodeMessage(text []byte, into proto.Message, path string) []registry.Problem {
	if len(text) == 0 || protojson.Unmarshal(text, into) == nil {
		return nil
	}
	proto.Reset(into)
	s := messageSalvage{salvage{root: path}}
	if !isNull(text) {
		s.message(text, into.ProtoReflect(), path)
	}
	return s.result()
}

// A messageSalvage reads a message that protojson refused, one field at a time. Each leaf still goes
// through protojson, so a value means the same whether or not its neighbours are readable.
type messageSalvage struct{ salvage }

func (s *messageSalvage) message(text []byte, into protoreflect.Message, path string) {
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
			s.unknownField(path, key, func() []string { return jsonNames(fields) })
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
			s.report(at, func() registry.Problem {
				return registry.Problem{
					Severity: registry.Invalid, Field: at, Reason: "cannot be set together with " + rival, Remedy: "keep one of the two",
				}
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

func (s *messageSalvage) field(text []byte, to place) {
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

func (s *messageSalvage) list(text []byte, to place) {
	items, _ := s.items(text, to.path)
	for i, item := range items {
		at := itemPath(to.path, i)
		if !hasFields(to.field) {
			s.leaf(item, place{to.parent, to.field, at}, "[", "]")
		} else if s.isObject(item, at) {
			s.message(item, to.parent.Mutable(to.field).List().AppendMutable().Message(), at)
		}
	}
}

func (s *messageSalvage) entries(text []byte, to place) {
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
func (s *messageSalvage) leaf(text []byte, to place, before, after string) {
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
		s.wrongLeaf(to.path, text, element)
		return
	}
	proto.Merge(to.parent.Interface(), part)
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

func (s *messageSalvage) wrongLeaf(path string, text []byte, field protoreflect.FieldDescriptor) {
	enum := field.Enum()
	if enum == nil {
		s.wrongType(path, text, wanted(field))
		return
	}
	s.report(path, func() registry.Problem {
		names := make([]string, enum.Values().Len())
		for i := range names {
			names[i] = string(enum.Values().Get(i).Name())
		}
		value := shown(text)
		return registry.Problem{
			Severity: registry.Invalid, Field: path, Value: value, Reason: "not a value of this field", Remedy: spelling.Remedy(value, names),
		}
	})
}

func wanted(field protoreflect.FieldDescriptor) want {
	switch field.Kind() {
	case protoreflect.MessageKind:
		message := field.Message()
		switch wrapped := message.Fields().ByName("value"); {
		case message.Name() == "Duration":
			return wantDuration
		case message.Name() == "Timestamp":
			return wantTime
		case wrapped != nil && !hasFields(field):
			return wanted(wrapped)
		}
		return wantObject
	case protoreflect.StringKind, protoreflect.BytesKind:
		return wantString
	case protoreflect.BoolKind:
		return wantBool
	case protoreflect.DoubleKind, protoreflect.FloatKind:
		return wantNumber
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind:
		return wantNatural
	default:
		return wantInteger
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
