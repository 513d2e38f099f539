// Package filewatch says when files are worth another look.
//
// It watches folders, not files, since editors and mounted volumes replace a file rather than write
// to it. It also polls, so a lost event or a file system that sends none only delays a change.
package filewatch

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	poll    = 2 * time.Second
	quiet   = 25 * time.Millisecond  // a save is several events: wait for the last
	longest = 500 * time.Millisecond // but not for ever
)

// An Interest says when to look again.
type Interest struct {
	Folders []string      // when something in one of them changes
	Within  time.Duration // or after this long, if it is positive
}

// Run calls look at once, and then whenever its last answer or the poll says so, until ctx ends.
// Look decides for itself whether anything has changed.
func Run(ctx context.Context, log *slog.Logger, look func() Interest) {
	var w watch
	if notifier, err := fsnotify.NewWatcher(); err != nil {
		log.Warn("cannot watch for changes, so polling for them", "every", poll, "error", err)
	} else {
		defer func() { _ = notifier.Close() }()
		w = watch{notifier, notifier.Events, notifier.Errors}
	}
	for ctx.Err() == nil {
		interest, delay := look(), poll
		if w.follow(interest.Folders) {
			delay = quiet // a new folder may have changed between the look and the watch
		}
		if interest.Within > 0 {
			delay = min(delay, interest.Within)
		}
		if w.await(ctx, delay) {
			for began := time.Now(); time.Since(began) < longest; {
				if !w.await(ctx, quiet) {
					break
				}
			}
		}
	}
}

// A watch is a source of events. The zero value sends none.
type watch struct {
	notifier *fsnotify.Watcher
	events   <-chan fsnotify.Event
	errors   <-chan error
}

// follow watches exactly the given folders, as far as it can, and reports whether any is new.
func (w watch) follow(folders []string) (added bool) {
	if w.notifier == nil {
		return false
	}
	watched := slices.Sorted(slices.Values(w.notifier.WatchList()))
	wanted := slices.Compact(slices.Sorted(slices.Values(folders)))
	for _, folder := range watched {
		if _, found := slices.BinarySearch(wanted, folder); !found {
			_ = w.notifier.Remove(folder) // it may be gone already
		}
	}
	for _, folder := range wanted {
		if _, found := slices.BinarySearch(watched, folder); !found && w.notifier.Add(folder) == nil {
			// A second name for a watched folder is accepted, but never listed.
			added = added || slices.Contains(w.notifier.WatchList(), folder)
		}
	}
	return added
}

// await reports whether an event comes in time.
func (w watch) await(ctx context.Context, timeout time.Duration) bool {
	select {
	case <-w.events:
		return true
	case <-w.errors: // events were lost
		return true
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	return false
}

// Grace returns how long a file that has lost content must stay as it is before that is believed.
// A save in place cuts the file first, and a shell's ">" leaves it empty until the command prints.
func Grace(empty bool) time.Duration {
	if empty {
		return 5 * time.Second
	}
	return 500 * time.Millisecond
}
