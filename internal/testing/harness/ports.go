package harness

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"strconv"
	"testing"
)

// FreePort returns a TCP port that stays free for this test, for a program that
// cannot be given port 0 or must come back on the same port. It lies below the
// ephemeral range, so no outgoing connection takes it in the meantime.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := 20000 + rand.IntN(10000)
		release, err := claimPort(port)
		if err != nil {
			continue
		}
		t.Cleanup(release)
		if probe, err := net.Listen("tcp", Loopback(port)); err == nil {
			Must(t, probe.Close())
			return port
		}
	}
	t.Fatal("no free port")
	return 0
}

// Loopback returns "127.0.0.1:port".
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// HostPort returns "ip:port".
func HostPort(ip netip.Addr, port int) string {
	return net.JoinHostPort(ip.String(), strconv.Itoa(port))
}

// SocketDir returns a folder that lasts as long as the test, with a path short
// enough for Unix sockets. The test's own folder has its name in it.
func SocketDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "fairway")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
