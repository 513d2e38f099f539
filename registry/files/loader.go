package files

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/registry"
)

// A Loader reads several files and folders as one. Where two define an object, the one added later wins.
// It is for one goroutine at a time.
type Loader struct {
	parser *parser
	inputs []*input
}

type input struct {
	path string // empty for content that is never read again
	seen map[string]*version
}

// NewLoader returns one with no input. It does not use the options' Path.
func NewLoader(options Options) *Loader { return &Loader{parser: newParser(options)} }

// Add adds a file or a folder. A pipe is read at once, since it can be read only once.
func (l *Loader) Add(path string) error {
	found, err := list(path)
	if info := found.entries[filepath.Clean(path)].info; err != nil || info == nil || info.Mode().IsRegular() {
		l.inputs = append(l.inputs, &input{path: path})
		return err
	}
	data, err := manifest.ReadFile(path)
	l.AddContent(path, data)
	return err
}

// AddContent adds what is no file, such as standard input. Problems give it that name.
func (l *Loader) AddContent(name string, data []byte) {
	l.inputs = append(l.inputs, &input{seen: map[string]*version{name: {content: l.parser.parse(name, data)}}})
}

// Refresh reads the files that are new or have changed, and reports whether any has, or has gone.
// An error means that an input itself cannot be read.
func (l *Loader) Refresh() (changed bool, err error) {
	for _, in := range l.inputs {
		if in.path == "" {
			continue
		}
		found, err := list(in.path)
		if err != nil {
			return changed, err
		}
		now := l.parser.refresh(in.seen, found)
		maps.DeleteFunc(now, func(_ string, v *version) bool { return v.gone })
		changed, in.seen = changed || !maps.Equal(in.seen, now), now
	}
	return changed, nil
}

// Records returns all that the inputs held at the last Refresh, as [Load] does.
func (l *Loader) Records() []registry.Record {
	all := index{}
	taken := map[string]bool{}
	for _, in := range l.inputs {
		for _, path := range slices.Sorted(maps.Keys(in.seen)) {
			if taken[path] {
				continue
			}
			taken[path] = true
			for _, d := range (fileState{version: in.seen[path], good: in.seen[path].objects}).definitions(path) {
				all[d.Ref] = append(all[d.Ref], d)
			}
		}
	}
	return index{}.update(all)
}
