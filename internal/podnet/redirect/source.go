package redirect

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

var inboundSourceV6 = netip.MustParseAddr(capture.InboundSourceV6)

// inboundSource is the address from which a sidecar dials its application. The loopback interface has
// all of 127.0.0.0/8 by itself, but must be given the IPv6 one.
type inboundSource struct{}

func (inboundSource) address() *netlink.Addr {
	return &netlink.Addr{IPNet: netlink.NewIPNet(inboundSourceV6.AsSlice()), Flags: unix.IFA_F_NODAD}
}

// missing is never true of a pod without IPv6, where the address would make programs think it had some.
func (inboundSource) missing(ns *netns.Namespace) (bool, error) {
	addrs, err := ns.Addresses()
	hasIPv6 := slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return addr.Is6() && addr.IsGlobalUnicast() })
	return hasIPv6 && !slices.Contains(addrs, inboundSourceV6), err
}

func (s inboundSource) add(ns *netns.Namespace) error {
	if missing, err := s.missing(ns); !missing {
		return err
	}
	if err := ns.WithRouting(func(h *netlink.Handle) error { return h.AddrReplace(loopbackLink(), s.address()) }); err != nil {
		return fmt.Errorf("adding address %s: %w", inboundSourceV6, err)
	}
	return nil
}

func (s inboundSource) check(ns *netns.Namespace) error {
	if missing, err := s.missing(ns); !missing {
		return err
	}
	return fmt.Errorf("address %s is missing", inboundSourceV6)
}

func (s inboundSource) remove(ns *netns.Namespace) error {
	held, err := ns.Held([]netip.Addr{inboundSourceV6})
	if len(held) == 0 {
		return err
	}
	return errors.Join(err, ns.WithRouting(func(h *netlink.Handle) error { return h.AddrDel(loopbackLink(), s.address()) }))
}
