package agent

import (
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestIdentityIsPrivateUnlessShared(t *testing.T) {
	for shared, want := range map[bool][2]fs.FileMode{false: {0o600, 0o600}, true: {0o644, 0o666}} {
		f, err := openFolder(harness.SocketDir(t), shared)
		harness.Must(t, err)
		harness.Must(t, f.write("key.pem", []byte("key")))
		listener, err := f.listen(sdsSocket)
		harness.Must(t, err)
		entries, err := os.ReadDir(f.dir)
		if err != nil || len(entries) != len(want) {
			t.Fatal(entries, err)
		}
		for i, entry := range entries {
			if info, _ := entry.Info(); info.Mode().Perm() != want[i] {
				t.Errorf("shared %v: %s has mode %s, want %s", shared, entry.Name(), info.Mode(), want[i])
			}
		}
		harness.Must(t, listener.Close())
	}
}

func TestOnlyADeadAgentsSocketIsReplaced(t *testing.T) {
	f, err := openFolder(harness.SocketDir(t), false)
	harness.Must(t, err)
	first, err := f.listen(xdsSocket)
	harness.Must(t, err)
	if _, err := f.listen(xdsSocket); err == nil || !strings.Contains(err.Error(), "another agent") {
		t.Fatalf("got %v", err)
	}
	first.(*net.UnixListener).SetUnlinkOnClose(false)
	harness.Must(t, first.Close())
	second, err := f.listen(xdsSocket)
	harness.Must(t, err)
	harness.Must(t, second.Close())
}

func TestFolderTooDeepForSocketsIsRefused(t *testing.T) {
	if _, err := openFolder(filepath.Join(t.TempDir(), strings.Repeat("x", 100)), false); err == nil || !strings.Contains(err.Error(), "limit of 103") {
		t.Errorf("got %v", err)
	}
}
