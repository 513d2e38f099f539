package files

import (
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/registry"
)

// A holding is what one file has in force.
type holding struct {
	version *version
	good    []object // from its last version that parsed
	// guards are the security policies of its versions since then. Those that no good version
	// defines are in force too: to wait for the file to be mended would leave their workloads open.
	guards []object
}

// advance returns what is in force once the seen versions are accepted.
func advance(held map[string]holding, seen map[string]*version) map[string]holding {
	next := make(map[string]holding, len(seen))
	for path, v := range seen {
		switch last := held[path]; {
		case v.gone:
		case v == last.version:
			next[path] = last
		case len(v.errors) == 0:
			next[path] = holding{version: v, good: v.objects}
		default:
			next[path] = holding{version: v, good: last.good, guards: renewGuards(last.guards, v.objects)}
		}
	}
	return next
}

func renewGuards(older, objects []object) []object {
	guards := map[registry.Ref]object{}
	for _, o := range slices.Concat(older, objects) {
		if o.policy {
			guards[o.Ref] = o
		}
	}
	return slices.Collect(maps.Values(guards))
}

// merge returns the records of all files. Of two definitions the later wins, as with `kubectl apply`.
func merge(held map[string]holding) map[registry.Ref]registry.Record {
	records := map[registry.Ref]registry.Record{}
	definitions := map[registry.Ref][]object{}
	paths := slices.Sorted(maps.Keys(held))
	for _, path := range paths {
		for _, o := range held[path].guards {
			records[o.Ref] = o.Record
		}
		for _, o := range held[path].good {
			definitions[o.Ref] = append(definitions[o.Ref], o)
		}
		if problems := slices.Concat(held[path].version.errors, held[path].version.warnings); len(problems) > 0 {
			ref := registry.Ref{Source: Name, Kind: KindFile, Name: path}
			records[ref] = registry.Record{Ref: ref, Problems: problems}
		}
	}
	for ref, all := range definitions {
		last := all[len(all)-1]
		record := last.Record
		record.Problems = slices.Clip(record.Problems)
		for _, earlier := range all[:len(all)-1] {
			record.Problems = append(record.Problems, registry.Problem{
				Severity: registry.Warning, Position: earlier.position,
				Reason: "this definition is ignored, as the object is defined again at " + last.position,
				Remedy: "remove or rename one of the two",
			})
		}
		records[ref] = record
	}
	maps.DeleteFunc(records, func(_ registry.Ref, r registry.Record) bool { return r.Gone() })
	return records
}
