package files

import (
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/fairway-mesh/fairway/registry"
)

func nodeIn(path, name, zone string) object {
	return object{
		Record:   registry.Record{Ref: registry.Ref{Kind: registry.KindNode, Name: name}, Value: &registry.Node{Locality: registry.Locality{Zone: zone}}},
		position: path,
	}
}

func TestAChangeTouchesOnlyTheObjectsOfItsFile(t *testing.T) {
	states := map[string]fileState{}
	for i := range 1000 {
		path := fmt.Sprint(i)
		states[path] = fileState{}.advance(&version{content: content{objects: []object{nodeIn(path, path, "a")}}})
	}
	all := index{}
	all.update(all.after(nil, states))
	edited := &version{content: content{objects: []object{nodeIn("7", "7", "a"), nodeIn("7", "new", "a")}}}
	affected := all.after(states, map[string]fileState{"7": states["7"].advance(edited)})
	if changes := all.update(affected); len(affected) != 2 || len(changes) != 1 || changes[0].Ref.Name != "new" {
		t.Errorf("it looked at %d objects and delivered %v", len(affected), changes)
	}
}

func TestChangesAddUpToAFreshMerge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		letter := rapid.SampledFrom([]string{"a", "b", "c"})
		states, all, delivered := map[string]fileState{}, index{}, map[registry.Ref]registry.Record{}
		for range 10 {
			changed := map[string]fileState{}
			for _, path := range rapid.SliceOfNDistinct(letter, 1, 2, rapid.ID).Draw(t, "paths") {
				v := &version{gone: rapid.Bool().Draw(t, "gone")}
				for _, name := range rapid.SliceOfN(letter, 0, 3).Draw(t, "names") {
					o := nodeIn(path, name, letter.Draw(t, "zone"))
					o.policy = name == "a"
					v.objects = append(v.objects, o)
				}
				if rapid.Bool().Draw(t, "broken") {
					v.errors = []registry.Problem{{Reason: "broken"}}
				}
				changed[path] = states[path].advance(v)
			}
			for _, record := range all.update(all.after(states, changed)) {
				delivered[record.Ref] = record
			}
			maps.Copy(states, changed)
			maps.DeleteFunc(delivered, func(_ registry.Ref, r registry.Record) bool { return r.Gone() })

			fresh, want := index{}, map[registry.Ref]registry.Record{}
			for _, record := range fresh.update(fresh.after(nil, states)) {
				want[record.Ref] = record
			}
			if !maps.EqualFunc(delivered, want, registry.Record.Equal) || len(all) != len(fresh) {
				t.Fatalf("delivered %v, want %v", delivered, want)
			}
		}
	})
}
