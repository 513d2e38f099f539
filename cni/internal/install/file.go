package install

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// temporaryName ends in nothing that a runtime would load. It is fixed, so that a killed agent leaves
// one such file in a folder at most, which the next write takes over.
const temporaryName = ".fairway.tmp"

var errChanged = errors.New("it changed while it was being edited")

// replace writes a file so that a reader, or a reboot, finds either the old content or the new. If
// basis is not nil and the file no longer holds it, someone else's write is not overwritten.
func replace(path string, content []byte, mode fs.FileMode, basis []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temporary := filepath.Join(filepath.Dir(path), temporaryName)
	if err := remove(temporary); err != nil {
		return err
	}
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	if basis != nil && !holds(path, basis) {
		return &fs.PathError{Op: "write", Path: path, Err: errChanged}
	}
	return os.Rename(temporary, path)
}

func holds(path string, content []byte) bool {
	current, err := os.ReadFile(path)
	return err == nil && bytes.Equal(current, content)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
