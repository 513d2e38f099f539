// Package netns holds Linux network namespaces by descriptor. A descriptor, unlike a path or a
// process id, cannot come to mean another namespace, and it keeps its namespace alive until closed.
package netns

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"slices"

	"github.com/vishvananda/netlink"
	nshandle "github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

const threadPath = "/proc/thread-self/ns/net"

// An ID tells live namespaces apart. The kernel reuses it once a namespace has gone.
type ID struct{ device, inode uint64 }

func (id ID) String() string { return fmt.Sprintf("net:[%d]", id.inode) }

// A Namespace is an open network namespace. It is safe for concurrent use, Close included.
type Namespace struct {
	file *os.File
	id   ID
}

// Open opens the namespace at a path such as /run/netns/NAME or /proc/PID/ns/net.
func Open(path string) (*Namespace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return FromFile(file)
}

// Current opens the caller's namespace.
func Current() (*Namespace, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return Open(threadPath)
}

// FromFile takes over an open file, and closes it if it is not a network namespace.
func FromFile(file *os.File) (*Namespace, error) {
	ns := &Namespace{file: file}
	err := ns.WithFD(func(fd int) error {
		if kind, err := unix.IoctlRetInt(fd, unix.NS_GET_NSTYPE); err != nil || kind != unix.CLONE_NEWNET {
			return fmt.Errorf("%s is not a network namespace", file.Name())
		}
		var stat unix.Stat_t
		err := unix.Fstat(fd, &stat)
		ns.id = ID{device: stat.Dev, inode: stat.Ino}
		return err
	})
	if err != nil {
		ns.Close()
		return nil, err
	}
	return ns, nil
}

// ID identifies the namespace.
func (ns *Namespace) ID() ID { return ns.id }

// Close releases the descriptor, once no call is using it. Closing nil does nothing.
func (ns *Namespace) Close() {
	if ns != nil {
		_ = ns.file.Close()
	}
}

// Clone returns a handle on the same namespace with a lifetime of its own.
func (ns *Namespace) Clone() (clone *Namespace, err error) {
	err = ns.WithFD(func(fd int) error {
		dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err == nil {
			clone = &Namespace{file: os.NewFile(uintptr(dup), ns.file.Name()), id: ns.id}
		}
		return err
	})
	return clone, err
}

// WithFD calls f with the descriptor, which is valid until f returns.
func (ns *Namespace) WithFD(f func(fd int) error) error {
	raw, err := ns.file.SyscallConn()
	if err != nil {
		return err
	}
	var inner error
	err = raw.Control(func(fd uintptr) { inner = f(int(fd)) })
	return errors.Join(err, inner)
}

// WithRouting calls f with a routing socket inside the namespace.
func (ns *Namespace) WithRouting(f func(*netlink.Handle) error) error {
	return ns.WithFD(func(fd int) error {
		handle, err := netlink.NewHandleAt(nshandle.NsHandle(fd), unix.NETLINK_ROUTE)
		if err != nil {
			return fmt.Errorf("entering %s: %w", ns.id, err)
		}
		defer handle.Close()
		return f(handle)
	})
}

// Addresses returns the addresses of the namespace's interfaces.
func (ns *Namespace) Addresses() (addrs []netip.Addr, err error) {
	err = ns.WithRouting(func(routing *netlink.Handle) error {
		found, err := routing.AddrList(nil, netlink.FAMILY_ALL)
		// A dump is interrupted when an address changes, as IPv6 addresses do in a new namespace.
		for errors.Is(err, netlink.ErrDumpInterrupted) {
			found, err = routing.AddrList(nil, netlink.FAMILY_ALL)
		}
		for _, a := range found {
			addr, _ := netip.AddrFromSlice(a.IP)
			addrs = append(addrs, addr.Unmap())
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing addresses: %w", err)
	}
	return addrs, nil
}

// Held returns those of the addresses that an interface of the namespace has.
func (ns *Namespace) Held(addrs []netip.Addr) ([]netip.Addr, error) {
	assigned, err := ns.Addresses()
	return slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return !slices.Contains(assigned, addr) }), err
}
