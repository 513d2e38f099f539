package dnsproxy

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"
)

// Sockets are the UDP and TCP sockets of one address.
type Sockets struct {
	udp *net.UDPConn
	tcp *net.TCPListener
}

// Listen opens both sockets on one port.
func Listen(address netip.AddrPort) (Sockets, error) {
	tcp, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return Sockets{}, fmt.Errorf("listen for DNS: %w", err)
	}
	sockets := Sockets{tcp: tcp}
	if sockets.udp, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(sockets.Addr())); err != nil {
		_ = tcp.Close()
		return Sockets{}, fmt.Errorf("listen for DNS: %w", err)
	}
	return sockets, nil
}

// Addr returns the address, with the port that was chosen if it was 0.
func (s Sockets) Addr() netip.AddrPort {
	address, _ := s.tcp.Addr().(*net.TCPAddr)
	return address.AddrPort()
}

// Serve answers on both sockets until ctx ends, and closes them.
func (s Sockets) Serve(ctx context.Context, handler dns.Handler) error {
	group, running := errgroup.WithContext(ctx)
	context.AfterFunc(running, func() {
		_ = s.udp.Close()
		_ = s.tcp.Close()
	})
	group.Go((&dns.Server{PacketConn: s.udp, Handler: handler, UDPSize: dns.DefaultMsgSize}).ActivateAndServe)
	group.Go((&dns.Server{Listener: s.tcp, Handler: handler, MaxTCPQueries: -1}).ActivateAndServe)
	if err := group.Wait(); ctx.Err() == nil {
		return fmt.Errorf("serve DNS: %w", err)
	}
	return nil
}
