// Package preflight is the work of an injected pod's first init container. It needs no privilege.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"github.com/fairway-mesh/fairway/internal/capture"
)

// UnusedPort is the port that [AwaitCapture] dials. Nothing in a pod listens on it.
const UnusedPort = 15002

const retry = 200 * time.Millisecond

// AwaitCapture returns nil once a connection to each of the pod's addresses lands on the sidecar's
// inbound port, and an error if ctx ends first. It must run as the sidecar's user and before the
// sidecar: the rule that it tries is the one for a proxy calling its own pod, which is there
// whatever ports and ranges the pod has chosen to capture.
func AwaitCapture(ctx context.Context, ips []netip.Addr) error {
	// The kernel completes the handshake, so nothing has to accept.
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(capture.InboundPort))
	if err != nil {
		return fmt.Errorf("stand in for the sidecar: %w", err)
	}
	defer listener.Close()
	for _, ip := range ips {
		for !connects(ctx, netip.AddrPortFrom(ip, UnusedPort)) {
			select {
			case <-time.After(retry):
			case <-ctx.Done():
				return fmt.Errorf("traffic to %s is not redirected to the sidecar, so the pod must not start: "+
					"it was created while fairway-cni was not in this node's CNI chain; "+
					"check the fairway-node pod on this node, then delete this pod", ip)
			}
		}
	}
	return nil
}

func connects(ctx context.Context, address netip.AddrPort) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// CopySelf puts the running program at path. That is how the agent gets into Envoy's container
// without a change to its image.
func CopySelf(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	// Init containers run again after a reboot, and a program that is running cannot be overwritten.
	draft, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = io.Copy(draft, source)
	if err := errors.Join(err, draft.Chmod(0o755), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
