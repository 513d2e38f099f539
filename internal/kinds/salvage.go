package kinds

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/registry"
)

// MaxUnreadable is how many unreadable fields of one object are named. The rest are counted.
const MaxUnreadable = 50

// A want is a type of value, in words for the person who wrote another.
type want struct{ name, remedy string }

var (
	wantObject   = want{"an object", `write its fields as "name: value" lines, indented below it`}
	wantList     = want{"a list", `start each item with "- ", or put the items in [ ]`}
	wantString   = want{"a string", "write a single value, in quotes"}
	wantBool     = want{"a boolean", "write true or false, without quotes"}
	wantInteger  = want{"a whole number within range", "write digits only, without quotes"}
	wantTime     = want{"a time", "write it like 2026-01-31T12:00:00Z"}
	wantScalar   = want{"a number or a string of this field's form", "see the field in the Kubernetes API reference"}
	wantNatural  = want{"a whole number, not negative and within range", "write digits only"}
	wantNumber   = want{"a number", "write it like 12.5"}
	wantDuration = want{"a duration", "write it with a unit, like 500ms, 30s or 1h30m"}
)

// A salvage collects the problems of a value that is read one field at a time.
type salvage struct {
	root     string // the value's path
	problems []registry.Problem
	// unlisted counts the problems past the limit by the field of root that they are in, so that a
	// policy with countless faults in its rules is still known to have a sound selector.
	unlisted map[string]int
}

// report notes a problem within path. It calls describe only for one that is to be listed.
func (s *salvage) report(path string, describe func() registry.Problem) {
	if len(s.problems) < MaxUnreadable {
		s.problems = append(s.problems, describe())
		return
	}
	start := min(len(s.root)+1, len(path))
	if end := strings.IndexAny(path[start:], ".["); end >= 0 {
		path = path[:start+end]
	}
	if s.unlisted == nil {
		s.unlisted = map[string]int{}
	}
	if _, counted := s.unlisted[path]; !counted && len(s.unlisted) >= MaxUnreadable {
		path = s.root // root is a map, whose keys are without number
	}
	s.unlisted[path]++
}

func (s *salvage) result() []registry.Problem {
	for _, path := range slices.Sorted(maps.Keys(s.unlisted)) {
		s.problems = append(s.problems, registry.Problem{
			Severity: registry.Invalid, Field: path,
			Reason: fmt.Sprintf("%d more of its fields cannot be read", s.unlisted[path]), Remedy: "mend the others to see them",
		})
	}
	return s.problems
}

func (s *salvage) wrongType(path string, value []byte, wanted want) {
	s.report(path, func() registry.Problem {
		return registry.Problem{
			Severity: registry.Invalid, Field: path, Value: shown(value), Reason: "must be " + wanted.name, Remedy: wanted.remedy,
		}
	})
}

func (s *salvage) unknownField(parent, name string, known func() []string) {
	s.report(parent, func() registry.Problem {
		return registry.Problem{
			Severity: registry.Unsupported, Field: FieldPath(parent, name), Reason: "unknown field", Remedy: spelling.Remedy(name, known()),
		}
	})
}

// isObject is asked before a message is allocated, as an empty message can mean "match everything".
func (s *salvage) isObject(text []byte, path string) bool {
	if len(text) == 0 || text[0] != '{' {
		s.wrongType(path, text, wantObject)
		return false
	}
	return true
}

func (s *salvage) object(text []byte, path string) (members map[string]json.RawMessage, ok bool) {
	if isNull(text) || json.Unmarshal(text, &members) != nil {
		s.wrongType(path, text, wantObject)
		return nil, false
	}
	return members, true
}

func (s *salvage) items(text []byte, path string) (items []json.RawMessage, ok bool) {
	if json.Unmarshal(text, &items) != nil {
		s.wrongType(path, text, wantList)
		return nil, false
	}
	return items, true
}

// FieldPath returns the path of a field of the object at parent, which is empty for a whole document.
// A name that is longer than any label's key is cut short.
func FieldPath(parent, name string) string {
	const longestKey = 253 + len("/") + 63
	name = brief.Text(name, longestKey)
	if parent == "" {
		return name
	}
	return parent + "." + name
}

func itemPath(list string, i int) string { return list + "[" + strconv.Itoa(i) + "]" }

// shown returns a JSON value as a message quotes it: a string bare, and nothing long.
func shown(value []byte) string {
	text := string(value)
	if strings.HasPrefix(text, `"`) {
		_ = json.Unmarshal(value, &text) // if it fails, the quoted form will do
	}
	return brief.Text(text, 80)
}

func isNull(text []byte) bool { return string(text) == "null" }
