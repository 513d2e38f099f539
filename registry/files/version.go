package files

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/registry"
)

// A version is what a file held when it was read, or its absence. Reading the same bytes again keeps the version.
type version struct {
	content
	gone  bool
	size  int
	sum   [sha256.Size]byte // of the bytes, or of the error that took their place
	since time.Time

	// The latest reading that found this content. There is no info if it failed.
	info fs.FileInfo
	read time.Time
}

// refresh returns the present version of each file that is listed or was seen before.
func (p *parser) refresh(seen map[string]*version, found listing) map[string]*version {
	next := make(map[string]*version, len(found.entries))
	for path, e := range found.entries {
		next[path] = p.reread(path, e, seen[path])
	}
	for path, last := range seen {
		switch {
		case next[path] != nil:
		case last.gone || found.hides(path):
			next[path] = last
		default:
			next[path] = &version{gone: true, since: time.Now()}
		}
	}
	return next
}

func (p *parser) reread(path string, e entry, last *version) *version {
	// Two writes within one tick of the file system's clock leave the same modification time.
	const tick = 2 * time.Second
	if last != nil && untouched(last.info, e.info) && last.read.Sub(e.info.ModTime()).Abs() > tick {
		return last
	}
	v := &version{info: e.info, read: time.Now()}
	var data []byte
	err := e.err
	if err == nil {
		data, err = manifest.ReadFile(path)
	}
	if err != nil {
		v.info, data = nil, []byte(err.Error())
	}
	if v.sum = sha256.Sum256(data); last != nil && last.sum == v.sum {
		last.info, last.read = v.info, v.read
		return last
	}
	if err != nil {
		v.errors = []registry.Problem{unreadableFile(path, err)}
	} else {
		v.content = p.parse(path, data)
	}
	v.size, v.since = len(data), time.Now()
	return v
}

func unreadableFile(path string, err error) registry.Problem {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return registry.Problem{
		Severity: registry.Invalid, Position: path, Reason: "cannot be read: " + err.Error(),
		Remedy: "check its permissions or, if it is a link, its target",
	}
}

func (v *version) empty() bool { return !v.gone && v.size == 0 }

// cutShort reports whether the same file has shrunk, as it does while a program is still rewriting it.
func (v *version) cutShort(older *version) bool {
	return v.size < older.size && v.info != nil && older.info != nil && os.SameFile(v.info, older.info)
}
