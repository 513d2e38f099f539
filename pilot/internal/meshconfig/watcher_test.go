package meshconfig

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestABadFileStopsTheStart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mesh")
	if _, err := NewWatcher(path, defaults(), quiet); err == nil {
		t.Error("a missing file was accepted")
	}
	must(t, os.WriteFile(path, []byte("\ntrustDomian: a"), 0o600))
	if _, err := NewWatcher(path, defaults(), quiet); err == nil || !strings.Contains(err.Error(), path+":2: trustDomian") {
		t.Errorf("got %v, want the file, line and field", err)
	}
}

func TestAMountedFileIsReloadedAndItsLastGoodContentStays(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "mesh")
	publish := func(text string) {
		generation, err := os.MkdirTemp(dir, "..generation")
		must(t, err)
		must(t, os.WriteFile(filepath.Join(generation, "mesh"), []byte(text), 0o600))
		must(t, os.Symlink(generation, filepath.Join(dir, "..data_tmp")))
		must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	}
	publish("trustDomain: a")
	must(t, os.Symlink("..data/mesh", path))
	w, err := NewWatcher(path, defaults(), quiet)
	must(t, err)
	changes, done := w.Subscribe(), make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { done <- w.Run(ctx) }()
	defer func() {
		cancel()
		must(t, <-done)
	}()
	expect := func(trustDomain, trouble string) {
		t.Helper()
		select {
		case <-changes:
		case <-time.After(time.Minute):
			t.Fatal("no change was announced")
		}
		if got := w.Current().TrustDomain; got != trustDomain || !strings.Contains(fmt.Sprint(w.Err()), trouble) {
			t.Fatalf("got %s and %v, want %s and %s", got, w.Err(), trustDomain, trouble)
		}
	}
	publish("trustDomain: b")
	expect("b", "<nil>")
	publish("trustDomain: c\nconnectTimeout: soon")
	expect("b", "mesh:2: connectTimeout")
	must(t, os.Remove(path))
	expect("b", "no such file")
	publish("trustDomain: d")
	must(t, os.Symlink("..data/mesh", path))
	expect("d", "<nil>")
}

func TestHalfASaveDoesNotOpenTheMesh(t *testing.T) {
	const head, tail = "trustDomain: a\n", "outboundTrafficPolicy: {mode: REGISTRY_ONLY}\n"
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "mesh")
		must(t, os.WriteFile(path, []byte(head+tail), 0o600))
		w, err := NewWatcher(path, defaults(), quiet)
		must(t, err)
		changes := w.Subscribe()
		for _, step := range []struct {
			text     string
			lasts    time.Duration
			believed bool
		}{
			{"", 4 * time.Second, false},
			{head, 400 * time.Millisecond, false},
			{head + tail + "# only a comment is new\n", time.Minute, false},
			{head, 500 * time.Millisecond, true},
		} {
			must(t, os.WriteFile(path, []byte(step.text), 0o600))
			w.reload()
			time.Sleep(step.lasts)
			if w.reload(); w.Current().RegistryOnly == step.believed || (len(changes) > 0) != step.believed {
				t.Errorf("%q for %s: RegistryOnly = %t, %d changes", step.text, step.lasts, w.Current().RegistryOnly, len(changes))
			}
		}
	})
}
