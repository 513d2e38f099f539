package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// What the agent keeps in its folder, besides a gRPC application's certificate.
const (
	xdsSocket      = "xds.sock"
	sdsSocket      = "sds.sock"
	cacheSocket    = "cds.sock" // where a lazy sidecar's Envoy finds xDS
	replaySocket   = "tcp.sock" // Envoy's own: see package lazy
	envoyBootstrap = "envoy.json"

	// GRPCBootstrap is the file for a proxyless application's GRPC_XDS_BOOTSTRAP to name.
	GRPCBootstrap = "grpc-bootstrap.json"
)

const maxSocketPath = 103 // what fits a socket address on every system

// A folder holds files and sockets that give whoever can open them the workload's identity.
type folder struct {
	dir    string // absolute
	shared bool
}

func openFolder(dir string, shared bool) (folder, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return folder{}, err
	}
	f := folder{dir, shared}
	if len(f.path(xdsSocket)) > maxSocketPath {
		return folder{}, fmt.Errorf("%s is longer than the limit of %d bytes for a socket's path: choose a shorter --dir", f.path(xdsSocket), maxSocketPath)
	}
	if err := os.MkdirAll(dir, f.mode(0o755)); err != nil {
		return folder{}, fmt.Errorf("make the agent's folder (--dir): %w", err)
	}
	return f, nil
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

// mode leaves only the owner's part of the permissions, unless the folder is shared.
func (f folder) mode(shared fs.FileMode) fs.FileMode {
	if f.shared {
		return shared
	}
	return shared & 0o700
}

// write replaces a file in one step, so that no reader sees a part of it.
func (f folder) write(name string, content []byte) error {
	draft, err := os.CreateTemp(f.dir, "."+name+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Chmod(f.mode(0o644)), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), f.path(name))
}

// listen takes the place of a socket that a killed agent left, but not of one that is in use.
func (f folder) listen(name string) (net.Listener, error) {
	path := f.path(name)
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
		return nil, fmt.Errorf("another agent is serving %s: give each its own --dir", path)
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, f.mode(0o666)); err != nil {
		_ = listener.Close()
		return nil, err
	}
	return listener, nil
}
