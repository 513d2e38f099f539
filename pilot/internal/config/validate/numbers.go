package validate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
)

// MaxDuration leaves room for the multiples that Envoy derives from a duration.
const MaxDuration = 10 * 365 * 24 * time.Hour

// Within checks that a number is in a range.
func Within[N int | int32 | uint32 | uint64 | float64](f Field, n, least, most N) {
	if inRange := n >= least && n <= most; !inRange { // so written that NaN is not
		f.Invalid(fmt.Sprint(n), "out of range", fmt.Sprintf("use a number from %v to %v", least, most))
	}
}

// Port checks a port number.
func (f Field) Port(number uint32) { Within(f, number, 1, math.MaxUint16) }

// OptionalPort checks a port number that may be left out.
func (f Field) OptionalPort(number uint32) {
	if number != 0 {
		f.Port(number)
	}
}

// Percent checks a percentage.
func (f Field) Percent(value float64) { Within(f, value, 0, 100) }

// Count checks a number that cannot be negative.
func (f Field) Count(n int32) { Within(f, n, 0, math.MaxInt32) }

// Interval checks a duration that, if it is set, cannot be zero.
func (f Field) Interval(d *durationpb.Duration) {
	if length := d.AsDuration(); d != nil && length >= 0 && length < time.Millisecond {
		f.Invalid(length.String(), "too short", "use 1ms or more")
	}
}

// wellFormed checks what holds for every enum and duration of a message, wherever it is.
func (f Field) wellFormed(m protoreflect.Message) {
	if d, ok := m.Interface().(*durationpb.Duration); ok {
		if length := d.AsDuration(); length < 0 || length > MaxDuration {
			f.Invalid(length.String(), "out of range", "use a duration from zero to ten years")
		}
		return
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		described := fields.Get(i)
		if !m.Has(described) {
			continue
		}
		at, value := f.At(described.JSONName()), m.Get(described)
		switch {
		case described.IsList():
			for j := range value.List().Len() {
				at.Item(j).wellFormedValue(described, value.List().Get(j))
			}
		case described.IsMap():
			for _, key := range sortedKeys(value.Map()) {
				at.At(key.String()).wellFormedValue(described.MapValue(), value.Map().Get(key))
			}
		default:
			at.wellFormedValue(described, value)
		}
	}
}

func (f Field) wellFormedValue(described protoreflect.FieldDescriptor, value protoreflect.Value) {
	if described.Message() != nil {
		f.wellFormed(value.Message())
	} else if enum := described.Enum(); enum != nil && enum.Values().ByNumber(value.Enum()) == nil {
		f.Invalid(value.String(), "not a value of this field", "write the value's name")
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
