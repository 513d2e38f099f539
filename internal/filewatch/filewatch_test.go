package filewatch

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
)

// The poll would hide a watch that does not work from the tests of this package's users.
func TestEventsComeFromExactlyTheFoldersOfInterest(t *testing.T) {
	notifier, err := fsnotify.NewWatcher()
	if err != nil {
		t.Fatal(err)
	}
	defer notifier.Close()
	w := watch{notifier, notifier.Events, notifier.Errors}
	first, second := t.TempDir(), t.TempDir()
	if !w.follow([]string{first}) || w.follow([]string{first, first, filepath.Join(first, "missing")}) {
		t.Error("a folder must be new exactly once, and a missing one never")
	}
	if w.follow([]string{second}); !slices.Equal(notifier.WatchList(), []string{second}) {
		t.Errorf("watching %v, want only %s", notifier.WatchList(), second)
	}
	if err := os.WriteFile(filepath.Join(second, "file"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if !w.await(context.Background(), time.Minute) {
		t.Error("a new file sent no event")
	}
}
