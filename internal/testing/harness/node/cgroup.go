package node

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const cgroupMount = "/sys/fs/cgroup"

// A cgroup is a kubelet's own root, in each of the machine's hierarchies.
type cgroup struct {
	name string
	dirs []string
}

func makeCgroup(t testing.TB) cgroup {
	t.Helper()
	c := cgroup{name: "fairway-test-" + rand.Text()}
	t.Cleanup(func() { c.remove(".") })
	hierarchies, _ := filepath.Glob(cgroupMount + "/cgroup.procs")
	if len(hierarchies) == 0 { // cgroup v1
		hierarchies, _ = filepath.Glob(cgroupMount + "/*/cgroup.procs")
	}
	for _, hierarchy := range hierarchies {
		dir := filepath.Join(filepath.Dir(hierarchy), c.name)
		harness.Must(t, os.MkdirAll(dir, 0o755))
		c.dirs = append(c.dirs, dir)
	}
	return c
}

func (c cgroup) remove(child string) {
	for _, dir := range c.dirs {
		removeTree(filepath.Join(dir, child))
	}
}

// removeTree tries for a while, since the kernel lets go of ended processes late.
func removeTree(root string) {
	for range 50 {
		var dirs []string
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
		for _, dir := range slices.Backward(dirs) {
			_ = os.Remove(dir)
		}
		if _, err := os.Stat(root); err != nil {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}
