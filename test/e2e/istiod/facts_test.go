package istiod

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
)

// facts are settings as text, by a path such as "routes[0].route.timeout". Every field of a message
// becomes one, so a field that this test has never heard of is compared too.
type facts map[string]string

// add records the fields of a message under a path.
func (f facts) add(path string, message proto.Message) {
	m := message.ProtoReflect()
	if !m.IsValid() {
		return
	}
	if text, ok := scalarText(message); ok {
		f[path] = text
		return
	}
	if packed, ok := message.(*anypb.Any); ok {
		inner, err := packed.UnmarshalNew()
		if err != nil {
			f[path] = fmt.Sprintf("%s %q", packed.GetTypeUrl(), packed.GetValue())
			return
		}
		m = inner.ProtoReflect()
	}
	if proto.Size(m.Interface()) == 0 {
		f[path] = "{}"
	}
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		f.addField(strings.TrimPrefix(path+"."+string(field.Name()), "."), field, value)
		return true
	})
}

func (f facts) addField(path string, field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch {
	case field.IsMap():
		value.Map().Range(func(key protoreflect.MapKey, item protoreflect.Value) bool {
			f.addValue(path+"["+lastWord(key.String())+"]", field.MapValue(), item)
			return true
		})
	case field.IsList() && field.Message() == nil:
		var items []string
		for i := range value.List().Len() {
			items = append(items, value.List().Get(i).String())
		}
		f[path] = strings.Join(items, ",")
	case field.IsList():
		for i := range value.List().Len() {
			f.addValue(path+"["+strconv.Itoa(i)+"]", field, value.List().Get(i))
		}
	default:
		f.addValue(path, field, value)
	}
}

func (f facts) addValue(path string, field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch {
	case field.Message() != nil:
		f.add(path, value.Message().Interface())
	case field.Enum() != nil:
		f[path] = string(field.Enum().Values().ByNumber(value.Enum()).Name())
	default:
		f[path] = fmt.Sprint(value.Interface())
	}
}

// scalarText writes the messages that stand for one value: durations, percentages and wrappers.
func scalarText(message proto.Message) (string, bool) {
	if duration, ok := message.(*durationpb.Duration); ok {
		return duration.AsDuration().String(), true
	}
	m := message.ProtoReflect()
	get := func(name protoreflect.Name) protoreflect.Value { return m.Get(m.Descriptor().Fields().ByName(name)) }
	switch {
	case m.Descriptor().FullName() == "envoy.type.v3.FractionalPercent":
		perPercent := []float64{1, 100, 10_000}[get("denominator").Enum()]
		return fmt.Sprint(float64(get("numerator").Uint())/perPercent, "%"), true
	case m.Descriptor().FullName() == "envoy.type.v3.Percent", m.Descriptor().ParentFile().Path() == "google/protobuf/wrappers.proto":
		return get("value").String(), true
	}
	return "", false
}

// lastWord shortens a name such as "envoy.filters.http.fault".
func lastWord(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// take removes the facts under a path, and returns their values in the order of their paths.
func (f facts) take(prefix string) (values []string) {
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if strings.HasPrefix(path, prefix) {
			values = append(values, f[path])
			delete(f, path)
		}
	}
	return values
}

// sortedKeys returns the keys that either of two maps has.
func sortedKeys[M ~map[string]V, V any](a, b M) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

func (f facts) has(prefix string) bool {
	return slices.ContainsFunc(sortedKeys(f, nil), func(path string) bool { return strings.HasPrefix(path, prefix) })
}
