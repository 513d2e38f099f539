package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

// The test process's own addresses in its private network. Pods can reach them.
var (
	HostIP   = netip.MustParseAddr("10.200.0.1")
	HostIPv6 = netip.MustParseAddr("fd00:200::1")
)

const (
	bridgeName      = "host0"
	privateVariable = "FAIRWAY_TEST_PRIVATE_NETWORK"
	skipDAD         = 0x02 // IFA_F_NODAD: an IPv6 address is usable at once
)

// privateNetwork is settled by MainInPrivateNetwork, before any test runs.
var privateNetwork struct {
	entered bool
	hasIPv6 bool
	refusal error
}

// MainInPrivateNetwork is Main in a new network namespace, from which nothing
// outside can be reached. Where one cannot be made the tests run without it,
// and those that need it are unavailable.
func MainInPrivateNetwork(m *testing.M) {
	if os.Getenv(privateVariable) == "" {
		privateNetwork.refusal = rerunInNewNetwork()
	} else if err := setUpPrivateNetwork(); err != nil {
		privateNetwork.refusal = err
	} else {
		privateNetwork.entered = true
	}
	Main(m)
}

// rerunInNewNetwork returns only if the namespace cannot be made.
func rerunInNewNetwork() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := Command{Path: self, Args: os.Args[1:], Env: []string{privateVariable + "=1"}}.prepare(context.Background())
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := inNewNetwork(cmd.SysProcAttr); err != nil {
		return err
	}
	runtime.LockOSThread()
	err = cmd.Run()
	runtime.UnlockOSThread()
	if _, ran := errors.AsType[*exec.ExitError](err); ran || err == nil {
		os.Exit(cmd.ProcessState.ExitCode())
	}
	return err
}

func setUpPrivateNetwork() error {
	if err := setLoopbackUp(); err != nil {
		return err
	}
	// Without an address of its own a bridge takes one from a port, and changes it as pods come and go.
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, HardwareAddr: net.HardwareAddr{2, 0, 0, 0, 0, 1}}}
	if err := netlink.LinkAdd(bridge); err != nil {
		return fmt.Errorf("adding a bridge: %w", err)
	}
	if err := errors.Join(netlink.LinkSetUp(bridge), addAddress(bridge, HostIP)); err != nil {
		return err
	}
	// Service addresses need a route before they can be redirected. These lead nowhere.
	if privateNetwork.hasIPv6 = addAddress(bridge, HostIPv6) == nil; privateNetwork.hasIPv6 {
		if err := netlink.RouteAdd(&netlink.Route{LinkIndex: bridge.Index, Dst: everywhere(128)}); err != nil {
			return err
		}
	}
	return netlink.RouteAdd(&netlink.Route{LinkIndex: bridge.Index, Dst: everywhere(32), Scope: netlink.Scope(253)})
}

func everywhere(bits int) *net.IPNet {
	return &net.IPNet{IP: make(net.IP, bits/8), Mask: net.CIDRMask(0, bits)}
}

func setLoopbackUp() error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return netlink.LinkSetUp(loopback)
}

func addAddress(link netlink.Link, ip netip.Addr) error {
	address := &netlink.Addr{IPNet: &net.IPNet{IP: ip.AsSlice(), Mask: net.CIDRMask(ip.BitLen()/2, ip.BitLen())}}
	if ip.Is6() {
		address.Flags = skipDAD
	}
	if err := netlink.AddrAdd(link, address); err != nil && !errors.Is(err, syscall.EEXIST) {
		return fmt.Errorf("adding address %s: %w", ip, err)
	}
	return nil
}

// RequirePrivateNetwork makes the test unavailable outside a private network.
func RequirePrivateNetwork(t testing.TB) {
	t.Helper()
	switch {
	case privateNetwork.refusal != nil:
		Unavailable(t, "needs root, for a network namespace: %v", privateNetwork.refusal)
	case !privateNetwork.entered:
		t.Fatal("this package's TestMain must call harness.MainInPrivateNetwork")
	}
}

// RequireIPv6 makes the test unavailable unless the private network has IPv6.
func RequireIPv6(t testing.TB) {
	t.Helper()
	RequirePrivateNetwork(t)
	if !privateNetwork.hasIPv6 {
		Unavailable(t, "needs a kernel with IPv6")
	}
}

var addressesGiven atomic.Uint32

// nextAddresses never repeats itself, so that no test meets another's leftovers.
func nextAddresses() (v4, v6 netip.Addr) {
	n := addressesGiven.Add(1)
	four, six := HostIP.As4(), HostIPv6.As16()
	four[2], four[3] = byte(1+n/250), byte(1+n%250)
	six[14], six[15] = four[2], four[3]
	return netip.AddrFrom4(four), netip.AddrFrom16(six)
}

// NewIP gives the test process one more address that an API server accepts as
// an endpoint, which it does not on loopback.
func NewIP(t testing.TB) netip.Addr {
	t.Helper()
	RequirePrivateNetwork(t)
	ip, _ := nextAddresses()
	AddIP(t, ip)
	return ip
}

// AddIP gives the test process an address of the caller's choice, such as a ClusterIP.
func AddIP(t testing.TB, ip netip.Addr) {
	t.Helper()
	RequirePrivateNetwork(t)
	loopback, err := netlink.LinkByName("lo")
	Must(t, err)
	address := &netlink.Addr{IPNet: netlink.NewIPNet(ip.AsSlice())}
	Must(t, netlink.AddrAdd(loopback, address))
	t.Cleanup(func() { _ = netlink.AddrDel(loopback, address) })
}
