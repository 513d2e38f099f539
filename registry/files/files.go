// Package files is the source that reads a folder of the YAML and JSON that `kubectl apply` takes.
//
// A reload takes effect all at once. A file that stops parsing keeps its last good content, and
// content that goes missing is believed only once the file has stayed that way for a moment.
package files

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/fairway-mesh/fairway/internal/filewatch"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/registry"
)

const (
	// Name is the name of the source.
	Name = "files"
	// KindFile is the kind of the records that say what is wrong with a file. Their name is its path.
	KindFile = "File"
)

// Options configure the source. Only Path is required.
type Options struct {
	Path   string       // a folder, which is read recursively, or one file
	Domain string       // the suffix of Services' hostnames; cluster.local by default
	Kinds  []kinds.Kind // the custom resources to read
	Logger *slog.Logger
}

// New returns a source that follows the files. Its Run fails if any does not parse at the start.
func New(options Options) registry.Source {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	return source{options}
}

// Load reads the files once, and returns all that they hold, sorted. What does not parse is a record
// of [KindFile] and hides nothing else. An error means that Path itself cannot be read.
func Load(options Options) ([]registry.Record, error) {
	l := NewLoader(options)
	l.inputs = []*input{{path: options.Path}}
	if _, err := l.Refresh(); err != nil {
		return nil, err
	}
	return l.Records(), nil
}

type source struct{ options Options }

func (source) Name() string { return Name }

func (s source) Run(ctx context.Context, sink registry.Sink) error {
	f := follower{Options: s.options, parser: newParser(s.options), sink: sink}
	if err := f.start(); err != nil {
		return fmt.Errorf("reading %s: %w", f.Path, err)
	}
	filewatch.Run(ctx, f.Logger, f.look)
	return nil
}

// A follower is one run of the source.
type follower struct {
	Options
	parser *parser
	sink   registry.Sink

	folders []string
	failing bool                 // Path cannot be listed
	seen    map[string]*version  // what is on disk, by path
	waiting time.Time            // since when seen has been held back
	states  map[string]fileState // what is in force, by path
	index   index                // the same, by object
}

func (f *follower) start() error {
	found, err := list(f.Path)
	if err != nil {
		return err
	}
	f.seen = f.parser.refresh(nil, found)
	var broken manifest.Error
	for _, path := range slices.Sorted(maps.Keys(f.seen)) {
		broken.Problems = append(broken.Problems, f.seen[path].errors...)
	}
	if len(broken.Problems) > 0 {
		return &broken
	}
	f.states, f.index = map[string]fileState{}, index{}
	changed := f.changed()
	f.apply(changed, f.index.after(f.states, changed))
	f.sink.Synced()
	return nil
}

func (f *follower) look() filewatch.Interest {
	found, err := list(f.Path)
	if err != nil || f.failing {
		f.sink.SetHealth(err)
	}
	if f.failing = err != nil; f.failing {
		return filewatch.Interest{Folders: f.folders}
	}
	f.folders, f.seen = found.folders, f.parser.refresh(f.seen, found)
	return filewatch.Interest{Folders: f.folders, Within: f.reload(found)}
}

// changed returns the state that each file will have whose latest version is not in force.
func (f *follower) changed() map[string]fileState {
	changed := map[string]fileState{}
	for path, v := range f.seen {
		if state := f.states[path]; state.version != v {
			changed[path] = state.advance(v)
		}
	}
	return changed
}

// reload puts what was seen in force, or says how long to wait before trying again.
func (f *follower) reload(found listing) time.Duration {
	const (
		soon    = 25 * time.Millisecond
		maxWait = 15 * time.Second // files that never stop changing must take effect some time
	)
	maps.DeleteFunc(f.seen, func(path string, v *version) bool { return v.gone && f.states[path].version == nil })
	changed := f.changed()
	if len(changed) == 0 {
		f.waiting = time.Time{}
		return 0
	}
	if f.waiting.IsZero() {
		f.waiting = time.Now()
	}
	affected := f.index.after(f.states, changed)
	if time.Since(f.waiting) < maxWait {
		if wait := f.graceLeft(changed, affected); wait > 0 {
			return wait
		}
		// A swap in the middle of the reading would give half of each generation.
		if again, err := list(f.Path); err != nil || !again.equal(found) {
			return soon
		}
	}
	for path := range changed {
		if problems := f.seen[path].errors; len(problems) > 0 {
			f.Logger.Error("a file does not parse, so its last good content stays", "error", &manifest.Error{Problems: problems})
		}
	}
	f.waiting = time.Time{}
	f.apply(changed, affected)
	return 0
}

// graceLeft returns how much longer the files that have lost something must stay as they are.
func (f *follower) graceLeft(changed map[string]fileState, affected index) (wait time.Duration) {
	lost := func(o object) bool { return affected.record(o.Ref).Gone() }
	for path := range changed {
		old, now := f.states[path], f.seen[path]
		if old.version != nil && (now.cutShort(old.version) || slices.ContainsFunc(old.good, lost) || slices.ContainsFunc(old.policies, lost)) {
			wait = max(wait, filewatch.Grace(now.empty())-time.Since(now.since))
		}
	}
	return wait
}

// apply puts the changed files in force, and delivers the records that differ.
func (f *follower) apply(changed map[string]fileState, affected index) {
	for path, state := range changed {
		if state.version == nil {
			delete(f.states, path)
		} else {
			f.states[path] = state
		}
	}
	if records := f.index.update(affected); len(records) > 0 {
		f.sink.Apply(records...)
		f.Logger.Debug("read files", "path", f.Path, "files", len(changed), "changes", len(records))
	}
}
