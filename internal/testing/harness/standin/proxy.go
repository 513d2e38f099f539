package standin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fairway-mesh/fairway/internal/ambientapi/zdspb"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// Name returns the name in the replies that come from a port of a pod's proxy.
func Name(pod string, port int) string { return fmt.Sprintf("stand-in for %s on %d", pod, port) }

type proxy struct {
	info  *zdspb.WorkloadInfo
	netns netns.ID
	stop  func()
}

func startProxy(info *zdspb.WorkloadInfo, ns *netns.Namespace) (*proxy, error) {
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	p := &proxy{info: info, netns: ns.ID(), stop: func() { cancel(); serving.Wait() }}
	for _, port := range []int{capture.OutboundPort, capture.InboundPort, capture.TunnelPort} {
		listener, err := listen(ns, port)
		if err != nil {
			p.stop()
			return nil, err
		}
		serving.Go(func() { _ = echo.Serve(ctx, listener, Name(info.GetName(), port), echo.HTTP) })
	}
	return p, nil
}

// listen shares the port, as two ztunnels do during an upgrade.
func listen(ns *netns.Namespace, port int) (net.Listener, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Current()
	if err != nil {
		return nil, err
	}
	defer home.Close()
	enter := func(fd int) error { return unix.Setns(fd, unix.CLONE_NEWNET) }
	if err := ns.WithFD(enter); err != nil {
		return nil, err
	}
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		_ = raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
		return err
	}}
	listener, err := config.Listen(context.Background(), "tcp", ":"+strconv.Itoa(port))
	return listener, errors.Join(err, home.WithFD(enter))
}

func hasInput(conn *net.UnixConn) (waiting bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			queued, _ := unix.IoctlGetInt(int(fd), unix.SIOCINQ)
			waiting = queued > 0
		})
	}
	return waiting
}
