package meshconfig

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/fairway-mesh/fairway/internal/filewatch"
	"github.com/fairway-mesh/fairway/internal/manifest"
)

// A Watcher holds the last good content of a mesh config file. It is safe for concurrent use.
type Watcher struct {
	path     string
	defaults *Config
	log      *slog.Logger

	// Owned by Run.
	content   []byte    // what current or err was made from
	candidate []byte    // shorter content, which may be half a save
	since     time.Time // when candidate was first seen

	mu        sync.Mutex
	current   *Config
	err       error
	listeners []chan struct{}
}

// NewWatcher reads the file at path over the defaults. With an empty path the defaults hold for good.
func NewWatcher(path string, defaults *Config, log *slog.Logger) (*Watcher, error) {
	w := &Watcher{path: path, defaults: defaults, log: log, current: defaults}
	if path == "" {
		return w, nil
	}
	var err error
	w.content, err = manifest.ReadFile(path)
	if err == nil {
		w.current, err = Parse(path, w.content, defaults)
	}
	if err != nil {
		return nil, fmt.Errorf("reading mesh config: %w", err)
	}
	return w, nil
}

// Current returns the settings in force.
func (w *Watcher) Current() *Config {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.current
}

// Err says why the file's present content is not in force, or is nil if it is.
func (w *Watcher) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// Subscribe returns a channel that receives after [Watcher.Current] or [Watcher.Err] has changed.
// Changes coalesce, so a slow listener delays nobody. Subscribe first, then read.
func (w *Watcher) Subscribe() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	listener := make(chan struct{}, 1)
	w.listeners = append(w.listeners, listener)
	return listener
}

// Run follows the file until ctx ends.
func (w *Watcher) Run(ctx context.Context) error {
	if w.path == "" {
		<-ctx.Done()
		return nil
	}
	w.logProblems(w.Current())
	filewatch.Run(ctx, w.log, func() filewatch.Interest {
		return filewatch.Interest{Folders: []string{filepath.Dir(w.path)}, Within: w.reload()}
	})
	return nil
}

// reload returns how long to wait before it may act on what it found, if it did not act.
func (w *Watcher) reload() time.Duration {
	content, err := manifest.ReadFile(w.path)
	if err != nil {
		w.publish(w.Current(), err)
		return 0
	}
	if len(content) < len(w.content) {
		if w.since.IsZero() || !bytes.Equal(content, w.candidate) {
			w.candidate, w.since = content, time.Now()
		}
		if wait := filewatch.Grace(len(content) == 0) - time.Since(w.since); wait > 0 {
			return wait
		}
	}
	w.content, w.candidate, w.since = content, nil, time.Time{}
	config, err := Parse(w.path, content, w.defaults)
	if err != nil {
		config = w.Current()
	}
	w.publish(config, err)
	return 0
}

func (w *Watcher) publish(config *Config, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	changed := !config.Equal(w.current)
	if !changed && fmt.Sprint(err) == fmt.Sprint(w.err) {
		return
	}
	if changed {
		w.current = config
	}
	w.err = err
	if err != nil {
		w.log.Error("keeping the last good mesh config", "error", err)
	} else {
		w.log.Info("reloaded mesh config", "file", w.path)
		w.logProblems(config)
	}
	for _, listener := range w.listeners {
		select {
		case listener <- struct{}{}:
		default:
		}
	}
}

func (w *Watcher) logProblems(config *Config) {
	for _, problem := range config.Problems {
		w.log.Warn("a mesh setting is ignored", "problem", problem.String())
	}
}
