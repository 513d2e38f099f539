// Package rootsock serves Unix sockets to the process's own user alone, which on a node is root.
package rootsock

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// ErrInUse is why Listen leaves a path alone.
var ErrInUse = errors.New("another process listens on the socket")

// InUse reports whether a process has a socket at the path. It dials with a type that no listener has: the
// kernel then tells a live socket from a dead one, and the owner sees no connection, which a node agent
// would take for its newest ztunnel.
func InUse(path string) bool {
	conn, err := net.Dial("unixgram", path)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil || errors.Is(err, unix.EPROTOTYPE)
}

// Listen replaces whatever a process that has ended left at the path. The network is unix or unixpacket.
func Listen(network, path string) (*net.UnixListener, error) {
	if InUse(path) {
		return nil, &fs.PathError{Op: "listen", Path: path, Err: ErrInUse}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix(network, &net.UnixAddr{Net: network, Name: path})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // by then the path may be another process's
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Serve calls handle for each connection, concurrently, and closes it afterwards. When ctx ends it
// closes the listener and waits for the handlers.
func Serve(ctx context.Context, listener *net.UnixListener, handle func(*net.UnixConn)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors or memory, which passes
			time.Sleep(100 * time.Millisecond)
			continue
		}
		handlers.Go(func() {
			defer conn.Close()
			// The file's mode is set only after the socket exists, and anyone may have loosened it since.
			if fromOwnUser(conn) {
				handle(conn)
			}
		})
	}
}

func fromOwnUser(conn *net.UnixConn) (own bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		own = err == nil && int(peer.Uid) == os.Geteuid()
	})
	return own
}
