package install

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/cni/internal/netconf"
)

// wrappedSuffix is added to the name of a single plugin's file, which cannot hold a chain. The list
// that replaces it thus keeps its rank, and says what to restore.
const wrappedSuffix = ".fairway.conflist"

// A config is one file in the CNI configuration folder.
type config struct {
	path   string
	mode   fs.FileMode
	single bool // the file is not a list, and chain is what it would be as one
	chain
}

// configPaths lists the files that a runtime considers, in the order in which it does.
func configPaths(dir string) ([]string, error) {
	files, err := os.ReadDir(dir)
	var paths []string
	for _, file := range files {
		if !file.IsDir() && slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(file.Name())) {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	return paths, err
}

func readConfig(path string) (config, error) {
	info, err := os.Stat(path)
	if err != nil {
		return config{}, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return config{}, err
	}
	c := config{path: path, mode: info.Mode().Perm(), single: filepath.Ext(path) != ".conflist"}
	if c.single {
		text, err = wrap(text)
	}
	if err == nil {
		c.chain, err = parseChain(text)
	}
	if err != nil {
		return config{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// join puts the entry in the file, and reports whether that took a write.
func (c config) join(entry netconf.Entry) (wrote bool, err error) {
	text := c.with(entry)
	switch {
	case c.single:
		if err := replace(c.path+wrappedSuffix, text, c.mode, nil); err != nil {
			return false, err
		}
		return true, remove(c.path)
	case bytes.Equal(text, c.text):
		return false, nil
	}
	return true, replace(c.path, text, c.mode, c.text)
}

// leave undoes join.
func (c config) leave() error {
	ours := len(c.entries())
	if original, wrapped := strings.CutSuffix(c.path, wrappedSuffix); wrapped && len(c.plugins)-ours == 1 {
		if _, err := os.Stat(original); err != nil { // else the primary CNI has written a newer one
			if err := replace(original, c.unwrap(), c.mode, nil); err != nil {
				return err
			}
		}
		return remove(c.path)
	}
	if ours == 0 {
		return nil
	}
	return replace(c.path, c.without(), c.mode, c.text)
}
