package mesh

import (
	"iter"
	"maps"

	"github.com/fairway-mesh/fairway/registry"
)

// records are the last word of the sources on each object. Few have problems, so those are kept apart.
type records struct {
	values   map[registry.Ref]registry.Value
	problems map[registry.Ref][]registry.Problem
}

func (r records) put(record registry.Record) {
	if record.Value == nil {
		delete(r.values, record.Ref)
	} else {
		r.values[record.Ref] = record.Value
	}
	setOrDelete(r.problems, record.Ref, record.Problems)
}

func (r records) clone() records { return records{maps.Clone(r.values), maps.Clone(r.problems)} }

func (r records) all() iter.Seq[registry.Record] {
	return func(yield func(registry.Record) bool) {
		for ref, value := range r.values {
			if !yield(registry.Record{Ref: ref, Value: value, Problems: r.problems[ref]}) {
				return
			}
		}
		for ref, problems := range r.problems {
			if r.values[ref] == nil && !yield(registry.Record{Ref: ref, Problems: problems}) {
				return
			}
		}
	}
}

func setOrDelete[V any](lists map[registry.Ref][]V, ref registry.Ref, list []V) {
	if len(list) == 0 {
		delete(lists, ref)
	} else {
		lists[ref] = list
	}
}
