package revisioned

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
)

// A labelled value is one that its reader may yet leave to another revision.
type labelled struct {
	value    registry.Value
	label    string
	security bool
}

// Equal implements [registry.Value].
func (l *labelled) Equal(other registry.Value) bool {
	o, ok := other.(*labelled)
	return ok && l.label == o.label && l.value.Equal(o.value)
}

// Deferred is [Kinds] for a reader that learns only later which control plane it stands for, and that validates
// every object. Its records must go through [Resolve] or [Split].
func Deferred(all []kinds.Kind) []kinds.Kind {
	return withLabel(all, func(kind kinds.Kind, o kinds.Object, label string) (registry.Value, []registry.Problem) {
		value, problems := kind.Convert(o)
		if label != "" && value != nil {
			value = &labelled{value, label, kind.FailsClosed}
		}
		return value, problems
	})
}

// Resolve returns the records as one control plane reads them.
func Resolve(records []registry.Record, self revision.Identity) []registry.Record {
	resolved := slices.Clone(records)
	for i, record := range records {
		switch l, ok := record.Value.(*labelled); {
		case !ok:
		case self.Excludes(l.label):
			resolved[i].Value = excluded.New(registry.Ref{}, exclusion{l.label, self.Name(), l.security})
		default:
			resolved[i].Value = l.value
		}
	}
	return resolved
}

// Split returns the records as if none had the label, and the labels.
func Split(records []registry.Record) (plain []registry.Record, labels map[registry.Ref]string) {
	plain, labels = slices.Clone(records), map[registry.Ref]string{}
	for i, record := range records {
		if l, ok := record.Value.(*labelled); ok {
			plain[i].Value, labels[record.Ref] = l.value, l.label
		}
	}
	return plain, labels
}
