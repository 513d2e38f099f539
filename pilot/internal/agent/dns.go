package agent

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/dnsproxy"
)

// DNS says where the DNS proxy listens and whom it asks.
type DNS struct {
	Addrs      []netip.AddrPort // by default, where the redirection sends queries
	ResolvConf string           // gives the search domains, and the name servers unless Upstreams does
	Upstreams  []netip.AddrPort // asked in order
}

func (a *agent) serveDNS(ctx context.Context) error {
	if !a.Node.DNSCapture {
		return nil
	}
	if len(a.DNS.Addrs) == 0 {
		a.DNS.Addrs = capturedDNS(a.Node.IPs)
	}
	upstreams, search, err := dnsproxy.ReadResolvConf(a.DNS.ResolvConf)
	if err != nil {
		return err
	}
	if len(a.DNS.Upstreams) > 0 {
		upstreams = slices.Clone(a.DNS.Upstreams)
	}
	// A machine without redirection names the agent itself in resolv.conf.
	upstreams = slices.DeleteFunc(upstreams, a.DNS.isOwn)
	if len(upstreams) == 0 {
		return errors.New("the DNS proxy has no other name server to ask: name one with --dnsUpstream")
	}
	resolver := dnsproxy.NewResolver(dnsproxy.Config{
		Table: &a.names, Upstreams: upstreams, Search: search, ClusterDomain: a.Node.Domain, Log: a.Log, Metrics: a.metrics,
	})
	for _, address := range a.DNS.Addrs {
		sockets, err := dnsproxy.Listen(address)
		if err != nil {
			return err
		}
		a.logListening("dnsAddr", sockets.Addr())
		a.services.Go(func() error { return sockets.Serve(ctx, resolver) })
	}
	a.services.Go(func() error { return a.names.Follow(ctx, a.conn, a.Node, a.Log) })
	return nil
}

func capturedDNS(ips []netip.Addr) []netip.AddrPort {
	addresses := []netip.AddrPort{netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), capture.DNSPort)}
	if slices.ContainsFunc(ips, netip.Addr.Is6) {
		addresses = append(addresses, netip.AddrPortFrom(netip.IPv6Loopback(), capture.DNSPort))
	}
	return addresses
}

func (d DNS) isOwn(server netip.AddrPort) bool {
	return slices.ContainsFunc(d.Addrs, func(own netip.AddrPort) bool {
		return own == server || own.Addr().IsUnspecified() && server.Addr().IsLoopback() && own.Port() == server.Port()
	})
}
