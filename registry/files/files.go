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
	found, err := list(options.Path)
	if err != nil {
		return nil, err
	}
	all := map[string]holding{}
	for path, v := range newParser(options).refresh(nil, found) {
		all[path] = holding{version: v, good: v.objects}
	}
	return slices.SortedFunc(maps.Values(merge(all)), byRef), nil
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
	failing bool                             // Path cannot be listed
	seen    map[string]*version              // what is on disk, by path
	waiting time.Time                        // since when seen has been held back
	held    map[string]holding               // what is in force, by path
	applied map[registry.Ref]registry.Record // what the sink has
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
	f.held = advance(nil, f.seen)
	f.apply(merge(f.held))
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

// reload puts what was seen in force, or says how long to wait before trying again.
func (f *follower) reload(found listing) time.Duration {
	const (
		soon     = 25 * time.Millisecond
		patience = 15 * time.Second // files that never stop changing must take effect some time
	)
	maps.DeleteFunc(f.seen, func(path string, v *version) bool { return v.gone && f.held[path].version == nil })
	if maps.EqualFunc(f.held, f.seen, func(h holding, v *version) bool { return h.version == v }) {
		f.waiting = time.Time{}
		return 0
	}
	if f.waiting.IsZero() {
		f.waiting = time.Now()
	}
	next := advance(f.held, f.seen)
	records := merge(next)
	if time.Since(f.waiting) < patience {
		if wait := f.doubt(records); wait > 0 {
			return wait
		}
		// A swap in the middle of the reading would give half of each generation.
		if again, err := list(f.Path); err != nil || !again.equal(found) {
			return soon
		}
	}
	for path, h := range next {
		if len(h.version.errors) > 0 && h.version != f.held[path].version {
			f.Logger.Error("a file does not parse, so its last good content stays", "error", &manifest.Error{Problems: h.version.errors})
		}
	}
	f.held, f.waiting = next, time.Time{}
	f.apply(records)
	return 0
}

// doubt returns how much longer the files that have lost something must stay as they are.
func (f *follower) doubt(next map[registry.Ref]registry.Record) (wait time.Duration) {
	lost := func(o object) bool { return next[o.Ref].Gone() }
	for path, h := range f.held {
		now := f.seen[path]
		if now != h.version && (now.cutShort(h.version) || slices.ContainsFunc(h.good, lost) || slices.ContainsFunc(h.guards, lost)) {
			wait = max(wait, filewatch.Grace(now.empty())-time.Since(now.since))
		}
	}
	return wait
}

// apply delivers the difference between records and what the sink has.
func (f *follower) apply(records map[registry.Ref]registry.Record) {
	var changes []registry.Record
	for ref, record := range records {
		if !record.Equal(f.applied[ref]) {
			changes = append(changes, record)
		}
	}
	for ref := range f.applied {
		if records[ref].Gone() {
			changes = append(changes, registry.Record{Ref: ref})
		}
	}
	f.applied = records
	if len(changes) > 0 {
		slices.SortFunc(changes, byRef)
		f.sink.Apply(changes...)
		f.Logger.Debug("read files", "path", f.Path, "files", len(f.held), "changes", len(changes))
	}
}

func byRef(a, b registry.Record) int { return a.Ref.Compare(b.Ref) }
