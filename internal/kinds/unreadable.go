package kinds

import (
	"encoding/json"
	"strings"

	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/registry"
)

// A Want is a type of value, in words for the person who wrote another.
type Want struct{ name, remedy string }

// The types that a field may want.
var (
	WantObject   = Want{"an object", `write its fields as "name: value" lines, indented below it`}
	WantList     = Want{"a list", `start each item with "- ", or put the items in [ ]`}
	WantString   = Want{"a string", "write a single value, in quotes"}
	WantBool     = Want{"a boolean", "write true or false, without quotes"}
	WantInteger  = Want{"a whole number within range", "write digits only, without quotes"}
	WantTime     = Want{"a time", "write it like 2026-01-31T12:00:00Z"}
	WantScalar   = Want{"a number or a string of this field's form", "see the field in the Kubernetes API reference"}
	wantNatural  = Want{"a whole number, not negative and within range", "write digits only"}
	wantNumber   = Want{"a number", "write it like 12.5"}
	wantDuration = Want{"a duration", "write it with a unit, like 500ms, 30s or 1h30m"}
)

// WrongType describes the field at path, whose value, given as JSON, is not what it wants.
func WrongType(path string, value []byte, want Want) registry.Problem {
	return registry.Problem{
		Severity: registry.Invalid, Field: path, Value: shown(value), Reason: "must be " + want.name, Remedy: want.remedy,
	}
}

// UnknownField describes the field at path, whose name is not among the known ones.
func UnknownField(path, name string, known []string) registry.Problem {
	return registry.Problem{
		Severity: registry.Unsupported, Field: path, Reason: "unknown field", Remedy: spelling.Remedy(name, known),
	}
}

// FieldPath returns the path of a field of the object at parent, which is empty for a whole document.
func FieldPath(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

// shown returns a JSON value as a message quotes it: a string bare, and nothing long.
func shown(value []byte) string {
	const limit = 80
	text := string(value)
	if strings.HasPrefix(text, `"`) {
		_ = json.Unmarshal(value, &text) // if it fails, the quoted form will do
	}
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return text
}
