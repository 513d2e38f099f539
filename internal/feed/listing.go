package feed

import (
	"slices"

	"github.com/fairway-mesh/fairway/registry"
)

// A listing collects a source's first records, one for each object. It keeps their order, in which a namespace's
// objects are neighbours: what the consumer builds from them then lies together in memory too.
type listing struct {
	records   []registry.Record
	positions map[object]int
}

func (l *listing) expect(count int) {
	l.records = slices.Grow(l.records, count)
	if len(l.positions) == 0 {
		l.positions = make(map[object]int, count)
	}
}

func (l *listing) has(o object) bool {
	_, found := l.positions[o]
	return found
}

func (l *listing) put(o object, record registry.Record) {
	switch i, found := l.positions[o]; {
	case found && record.Gone():
		last := len(l.records) - 1
		l.records[i], l.positions[objectOf(l.records[last].Ref)] = l.records[last], i
		l.records = slices.Delete(l.records, last, last+1)
		delete(l.positions, o)
	case found:
		l.records[i] = record
	case !record.Gone():
		l.positions[o] = len(l.records)
		l.records = append(l.records, record)
	}
}
