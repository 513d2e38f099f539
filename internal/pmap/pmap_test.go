package pmap

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/cespare/xxhash/v2"
	"pgregory.net/rapid"
)

func keysInOrder(m Map[int]) (keys []string) {
	for key := range m.All() {
		keys = append(keys, key)
	}
	return keys
}

func TestEveryVersionMatchesAPlainMap(t *testing.T) {
	// The mask leaves few distinct hashes with long common prefixes.
	for name, mask := range map[string]uint64{"full hash": ^uint64(0), "colliding hash": 0xc000_0000_0000_0401} {
		t.Run(name, func(t *testing.T) {
			hashKey = func(key string) uint64 { return xxhash.Sum64String(key) & mask }
			t.Cleanup(func() { hashKey = xxhash.Sum64String })
			rapid.Check(t, checkVersions)
		})
	}
}

func checkVersions(t *rapid.T) {
	var editor Editor[int]
	model := map[string]int{}
	versions, models := []Map[int]{{}}, []map[string]int{{}}
	for step := range rapid.IntRange(1, 300).Draw(t, "steps") {
		key := strconv.Itoa(rapid.IntRange(0, 80).Draw(t, "key"))
		switch rapid.IntRange(0, 5).Draw(t, "action") {
		case 0:
			versions, models = append(versions, editor.Map()), append(models, maps.Clone(model))
		case 1, 2:
			editor.Delete(key)
			delete(model, key)
		default:
			editor.Set(key, step)
			model[key] = step
		}
	}
	for i, version := range versions {
		if got := maps.Collect(version.All()); !maps.Equal(got, models[i]) || version.Len() != len(got) {
			t.Fatalf("version %d holds %v (Len %d), want %v", i, got, version.Len(), models[i])
		}
		var fresh Map[int]
		for key, value := range models[i] {
			fresh = fresh.With(key, value)
		}
		if !slices.Equal(keysInOrder(fresh), keysInOrder(version)) {
			t.Fatalf("order depends on history: %v, %v", keysInOrder(fresh), keysInOrder(version))
		}
		patched := maps.Clone(models[i/2])
		for change := range Diff(versions[i/2], version) {
			delete(patched, change.Key)
			if change.HasNew {
				patched[change.Key] = change.New
			}
		}
		if !maps.Equal(patched, models[i]) {
			t.Fatalf("applying the diff gave %v, want %v", patched, models[i])
		}
	}
}

func TestDiffYieldsOnlyTheEdits(t *testing.T) {
	var editor Editor[int]
	for i := range 10_000 {
		editor.Set(strconv.Itoa(i), i)
	}
	before := editor.Map()
	var keys []string
	for change := range Diff(before, before.With("7", -1).Without("8").With("new", 0)) {
		keys = append(keys, change.Key)
	}
	slices.Sort(keys)
	if want := []string{"7", "8", "new"}; !slices.Equal(keys, want) {
		t.Errorf("changed keys = %v, want %v", keys, want)
	}
}
