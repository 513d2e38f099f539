package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"testing"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// Pod is a network namespace whose eth0 is joined to the private network, with
// default routes through HostIP and HostIPv6. A nil *Pod is the test's own namespace.
type Pod struct {
	IP   netip.Addr
	IPv6 netip.Addr // zero on a kernel without IPv6

	namespace netns.NsHandle
}

// NewPod makes a pod that lasts as long as the test.
func NewPod(t testing.TB) *Pod {
	t.Helper()
	RequirePrivateNetwork(t)
	pod := &Pod{}
	if pod.IP, pod.IPv6 = nextAddresses(); !privateNetwork.hasIPv6 {
		pod.IPv6 = netip.Addr{}
	}
	Must(t, onBorrowedThread(func() (err error) {
		pod.namespace, err = netns.New()
		return err
	}))
	t.Cleanup(func() { _ = pod.namespace.Close() })

	bridge, err := netlink.LinkByName(bridgeName)
	Must(t, err)
	veth := &netlink.Veth{LinkAttrs: netlink.NewLinkAttrs(), PeerName: "eth0", PeerNamespace: netlink.NsFd(pod.namespace)}
	veth.Name, veth.MasterIndex = fmt.Sprintf("veth%x", pod.IP.AsSlice()[2:]), bridge.Attrs().Index
	Must(t, netlink.LinkAdd(veth))
	t.Cleanup(func() { _ = netlink.LinkDel(veth) })
	Must(t, netlink.LinkSetUp(veth))
	Must(t, pod.Do(pod.configure))
	return pod
}

// OpenPod is a Pod for a network namespace that something else made, such as a container runtime.
func OpenPod(t testing.TB, path string, ip netip.Addr) *Pod {
	t.Helper()
	namespace, err := netns.GetFromPath(path)
	Must(t, err)
	t.Cleanup(func() { _ = namespace.Close() })
	return &Pod{IP: ip, namespace: namespace}
}

func (p *Pod) configure() error {
	eth0, err := netlink.LinkByName("eth0")
	if err != nil {
		return err
	}
	attach := func(ip, gateway netip.Addr) error {
		if !ip.IsValid() {
			return nil
		}
		return errors.Join(addAddress(eth0, ip), netlink.RouteAdd(&netlink.Route{LinkIndex: eth0.Attrs().Index, Gw: gateway.AsSlice()}))
	}
	return errors.Join(setLoopbackUp(), netlink.LinkSetUp(eth0), attach(p.IP, HostIP), attach(p.IPv6, HostIPv6))
}

// Path returns a file that any process can open to enter the namespace.
func (p *Pod) Path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), int(p.namespace)) }

// Do calls f inside the pod. Goroutines that f starts are outside it, but
// sockets and processes that f makes stay inside.
func (p *Pod) Do(f func() error) error {
	if p == nil {
		return f()
	}
	return onBorrowedThread(func() error {
		if err := netns.Set(p.namespace); err != nil {
			return err
		}
		return f()
	})
}

// onBorrowedThread calls f, which may change its thread's network namespace,
// and then changes it back.
func onBorrowedThread(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	if err != nil {
		return err
	}
	defer func() {
		if err := errors.Join(netns.Set(home), home.Close()); err != nil {
			panic(fmt.Sprintf("a thread is stuck in a pod's network namespace: %v", err))
		}
	}()
	return f()
}

// Listen opens a TCP listener in the pod until the test ends.
func (p *Pod) Listen(t testing.TB, address string) net.Listener {
	t.Helper()
	var listener net.Listener
	Must(t, p.Do(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// DialContext connects from inside the pod. The address must hold an IP, not a name.
func (p *Pod) DialContext(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = p.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Nft runs the nft program in a pod, and returns what it prints. It works during a test's cleanup too.
func Nft(t testing.TB, in *Pod, args ...string) string {
	t.Helper()
	out, err := Command{Path: Program(t, "nft"), Args: args, Pod: in}.Output(context.WithoutCancel(t.Context()))
	Must(t, err)
	return out
}
