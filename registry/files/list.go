package files

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A listing is what one walk found.
type listing struct {
	entries map[string]entry // by path
	folders []string         // with links resolved
}

// An entry is a file to read, or a file or folder that cannot be.
type entry struct {
	info fs.FileInfo
	err  error
}

func list(path string) (listing, error) {
	path = filepath.Clean(path)
	l := listing{entries: map[string]entry{}}
	info, err := os.Stat(path)
	if err != nil {
		return l, err
	}
	if link, err := os.Lstat(path); !info.IsDir() || err == nil && !link.IsDir() {
		l.folders = []string{filepath.Dir(path)} // where the file or link is replaced
	}
	if !info.IsDir() {
		l.entries[path] = entry{info: info}
		return l, nil
	}
	err = l.walk(path, map[string]bool{})
	return l, err
}

// walk follows links, since a mounted ConfigMap is made of them, but enters no folder twice.
func (l *listing) walk(folder string, entered map[string]bool) error {
	resolved, err := filepath.Abs(folder)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil || entered[resolved] {
		return err
	}
	entered[resolved] = true
	children, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	l.folders = append(l.folders, resolved)
	for _, child := range children {
		// Hidden names are editors' scratch files, .git, and the generations of a mounted volume.
		if strings.HasPrefix(child.Name(), ".") || child.Name() == "lost+found" {
			continue
		}
		path := filepath.Join(folder, child.Name())
		switch info, err := os.Stat(path); {
		case err == nil && info.IsDir():
			if err := l.walk(path, entered); err != nil && !errors.Is(err, fs.ErrNotExist) {
				l.entries[path] = entry{err: err}
			}
		case errors.Is(err, fs.ErrNotExist) && child.Type()&fs.ModeSymlink == 0: // just deleted
		case isManifest(path) && (err != nil || info.Mode().IsRegular()), err != nil && child.IsDir():
			l.entries[path] = entry{info, err}
		}
	}
	return nil
}

func isManifest(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// hides reports whether path lies in a folder that could not be listed.
func (l *listing) hides(path string) bool {
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if l.entries[parent].err != nil {
			return true
		}
	}
	return false
}

func (l *listing) equal(other listing) bool {
	return maps.EqualFunc(l.entries, other.entries, func(a, b entry) bool {
		return a.err != nil && b.err != nil || untouched(a.info, b.info)
	})
}

func untouched(a, b fs.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
