package rules

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
)

// maxDuration leaves room for the multiples that Envoy derives from a duration.
const maxDuration = 10 * 365 * 24 * time.Hour

func within[N int32 | uint32 | uint64 | float64](f field, n, least, most N) {
	if inRange := n >= least && n <= most; !inRange { // so written that NaN is not
		f.invalid(fmt.Sprint(n), "out of range", fmt.Sprintf("use a number from %v to %v", least, most))
	}
}

func (f field) port(number uint32) { within(f, number, 1, math.MaxUint16) }

func (f field) optionalPort(number uint32) {
	if number != 0 {
		f.port(number)
	}
}

func (f field) percent(value float64) { within(f, value, 0, 100) }

func (f field) count(n int32) { within(f, n, 0, math.MaxInt32) }

// interval checks a duration that, if it is set, cannot be zero.
func (f field) interval(d *durationpb.Duration) {
	if length := d.AsDuration(); d != nil && length >= 0 && length < time.Millisecond {
		f.invalid(length.String(), "too short", "use 1ms or more")
	}
}

// wellFormed checks what holds for every enum and duration of a message, wherever it is.
func (f field) wellFormed(m protoreflect.Message) {
	if d, ok := m.Interface().(*durationpb.Duration); ok {
		if length := d.AsDuration(); length < 0 || length > maxDuration {
			f.invalid(length.String(), "out of range", "use a duration from zero to ten years")
		}
		return
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		described := fields.Get(i)
		if !m.Has(described) {
			continue
		}
		at, value := f.at(described.JSONName()), m.Get(described)
		switch {
		case described.IsList():
			for j := range value.List().Len() {
				at.item(j).wellFormedValue(described, value.List().Get(j))
			}
		case described.IsMap():
			for _, key := range sortedKeys(value.Map()) {
				at.at(key.String()).wellFormedValue(described.MapValue(), value.Map().Get(key))
			}
		default:
			at.wellFormedValue(described, value)
		}
	}
}

func (f field) wellFormedValue(described protoreflect.FieldDescriptor, value protoreflect.Value) {
	if described.Message() != nil {
		f.wellFormed(value.Message())
	} else if enum := described.Enum(); enum != nil && enum.Values().ByNumber(value.Enum()) == nil {
		f.invalid(value.String(), "not a value of this field", "write the value's name")
	}
}

func sortedKeys(m protoreflect.Map) []protoreflect.MapKey {
	var keys []protoreflect.MapKey
	for key := range m.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return cmp.Compare(a.String(), b.String()) })
	return keys
}
