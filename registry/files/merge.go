package files

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/registry"
)

// A fileState is what one file has in force. That of a file that is gone is zero.
type fileState struct {
	version *version
	good    []object // from its last version that parsed
	// policies are the security policies of its broken versions since then. Those that no good version
	// defines are in force too: to wait for the file to be mended would leave their workloads open.
	policies []object
}

// advance returns what the file has in force once v is accepted.
func (s fileState) advance(v *version) fileState {
	switch {
	case v.gone:
		return fileState{}
	case len(v.errors) == 0:
		return fileState{version: v, good: v.objects}
	}
	policies := map[registry.Ref]object{}
	for _, o := range slices.Concat(s.policies, v.objects) {
		if o.policy {
			policies[o.Ref] = o
		}
	}
	return fileState{version: v, good: s.good, policies: slices.Collect(maps.Values(policies))}
}

// A definition is one object of one file.
type definition struct {
	*object
	path   string
	broken bool // from a version that does not parse
}

// definitions returns the file's objects, and the record of its own problems if it has any.
func (s fileState) definitions(path string) []definition {
	if s.version == nil {
		return nil
	}
	all := make([]definition, 0, len(s.policies)+len(s.good)+1)
	for i := range s.policies {
		all = append(all, definition{&s.policies[i], path, true})
	}
	for i := range s.good {
		all = append(all, definition{&s.good[i], path, false})
	}
	if problems := slices.Concat(s.version.errors, s.version.warnings); len(problems) > 0 {
		ref := registry.Ref{Source: Name, Kind: KindFile, Name: path}
		all = append(all, definition{&object{Record: registry.Record{Ref: ref, Problems: problems}}, path, false})
	}
	return all
}

// An index holds each object's definitions, in order of path and then of line.
type index map[registry.Ref][]definition

// after returns the entries that are affected when some files go from their old to a new state.
// It looks at no other file's objects, and changes nothing.
func (x index) after(old, changed map[string]fileState) index {
	affected := index{}
	touch := func(ref registry.Ref) {
		if _, touched := affected[ref]; !touched {
			affected[ref] = slices.DeleteFunc(slices.Clone(x[ref]), func(d definition) bool {
				_, replaced := changed[d.path]
				return replaced
			})
		}
	}
	for path, state := range changed {
		for _, d := range old[path].definitions(path) {
			touch(d.Ref)
		}
		for _, d := range state.definitions(path) {
			touch(d.Ref)
			affected[d.Ref] = append(affected[d.Ref], d)
		}
	}
	for _, all := range affected {
		slices.SortStableFunc(all, func(a, b definition) int { return cmp.Compare(a.path, b.path) })
	}
	return affected
}

// update takes in the result of after, and returns the records that it changes, sorted.
func (x index) update(affected index) []registry.Record {
	var changes []registry.Record
	for ref, all := range affected {
		if record := affected.record(ref); !record.Equal(x.record(ref)) {
			changes = append(changes, record)
		}
		if len(all) == 0 {
			delete(x, ref)
		} else {
			x[ref] = all
		}
	}
	slices.SortFunc(changes, func(a, b registry.Record) int { return a.Ref.Compare(b.Ref) })
	return changes
}

// record returns an object as it is in force. Of two definitions the later wins, as with `kubectl apply`.
func (x index) record(ref registry.Ref) registry.Record {
	all := x[ref]
	if len(all) == 0 {
		return registry.Record{Ref: ref}
	}
	good := slices.DeleteFunc(slices.Clone(all), func(d definition) bool { return d.broken })
	if len(good) == 0 {
		return all[len(all)-1].Record
	}
	last := good[len(good)-1]
	record := last.Record
	record.Problems = slices.Clip(record.Problems)
	for _, earlier := range good[:len(good)-1] {
		record.Problems = append(record.Problems, registry.Problem{
			Severity: registry.Warning, Position: earlier.position,
			Reason: "this definition is ignored, as the object is defined again at " + last.position,
			Remedy: "remove or rename one of the two",
		})
	}
	record.Problems = brief.Problems(record.Problems, brief.MaxProblems)
	return record
}
