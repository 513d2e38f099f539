// Package dnsproxy answers DNS for the mesh's hostnames that Kubernetes does not know, and passes
// every other question to the machine's own name servers.
//
// It caches nothing, and a wildcard never answers for a name in the cluster's domain: those belong
// to Services.
package dnsproxy

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	ttlSeconds      = 30
	upstreamTimeout = 2 * time.Second // for each server; resolvers give up after 5 s
	udpSize         = 1232            // what passes unfragmented almost anywhere
)

// Config sets up a [Resolver].
type Config struct {
	Table         *Table
	Upstreams     []netip.AddrPort // asked in order
	Search        []string         // domains that the workload's resolver appends
	ClusterDomain string
	Log           *slog.Logger
	Metrics       prometheus.Registerer
}

// ReadResolvConf returns the name servers and search domains that a resolv.conf file lists.
func ReadResolvConf(path string) (servers []netip.AddrPort, search []string, err error) {
	file, err := dns.ClientConfigFromFile(path)
	if err != nil {
		return nil, nil, fmt.Errorf("find the name servers: %w", err)
	}
	for _, server := range file.Servers {
		if address, err := netip.ParseAddr(server); err == nil {
			servers = append(servers, netip.AddrPortFrom(address, 53))
		}
	}
	return servers, file.Search, nil
}

// A Resolver is the proxy's [dns.Handler].
type Resolver struct {
	config  Config
	queries *prometheus.CounterVec
}

// NewResolver returns a resolver that answers from the table as it is at each question.
func NewResolver(config Config) *Resolver {
	return &Resolver{config, promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "fairway_agent_dns_queries_total",
		Help: "DNS questions, by whether they were answered from the mesh, forwarded, or failed.",
	}, []string{"result"})}
}

// ServeDNS answers one question.
func (r *Resolver) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	network := w.LocalAddr().Network()
	result := "answered"
	reply := r.answer(query)
	if reply == nil {
		result, reply = "forwarded", r.forward(network, query)
	}
	if reply == nil {
		result, reply = "failed", new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
	}
	r.queries.WithLabelValues(result).Inc()

	size := dns.MaxMsgSize
	if network == "udp" {
		size = dns.MinMsgSize
		if options := query.IsEdns0(); options != nil {
			size = int(options.UDPSize())
		}
	}
	reply.Truncate(size)
	_ = w.WriteMsg(reply) // a client that has gone asks again
}

// answer returns nil for a question that is not the mesh's to answer.
func (r *Resolver) answer(query *dns.Msg) *dns.Msg {
	if query.Opcode != dns.OpcodeQuery || len(query.Question) != 1 {
		return nil
	}
	question := query.Question[0]
	if question.Qclass != dns.ClassINET || (question.Qtype != dns.TypeA && question.Qtype != dns.TypeAAAA) {
		return nil
	}
	asked := bare(question.Name)
	hostname, addresses := r.find(asked)
	if addresses == nil {
		return nil
	}
	reply := new(dns.Msg).SetReply(query)
	reply.Authoritative, reply.RecursionAvailable = true, true
	if query.IsEdns0() != nil {
		reply.SetEdns0(udpSize, false)
	}
	header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeCNAME, Class: dns.ClassINET, Ttl: ttlSeconds}
	if hostname != asked {
		reply.Answer = append(reply.Answer, &dns.CNAME{Hdr: header, Target: dns.Fqdn(hostname)})
		header.Name = dns.Fqdn(hostname)
	}
	header.Rrtype = question.Qtype
	// Most clients take the first address, so the order varies.
	for _, i := range rand.Perm(len(addresses)) {
		switch ip := net.IP(addresses[i].AsSlice()); {
		case addresses[i].Is4() && question.Qtype == dns.TypeA:
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: ip})
		case addresses[i].Is6() && question.Qtype == dns.TypeAAAA:
			reply.Answer = append(reply.Answer, &dns.AAAA{Hdr: header, AAAA: ip})
		}
	}
	return reply
}

// find returns the hostname that a question is about, which lacks any search domain, and its
// addresses. A wildcard is not tried on a name with a search domain cut off, since "db-0.db.prod"
// may be a Service's; the resolver comes back with the plain name once the cluster has denied it.
func (r *Resolver) find(asked string) (string, []netip.Addr) {
	table := r.config.Table
	if addresses, ok := table.exact(asked); ok {
		return asked, addresses
	}
	// Only the longest is cut off: "web.prod" asked from "shop" is no question about "web.prod.shop".
	typed := asked
	for _, domain := range r.config.Search {
		if hostname, cut := strings.CutSuffix(asked, "."+bare(domain)); cut && len(hostname) < len(typed) {
			typed = hostname
		}
	}
	if addresses, ok := table.exact(typed); ok {
		return typed, addresses
	}
	// The node's own search domains are appended to a Service's full name too.
	if strings.Contains(asked+".", "."+bare(r.config.ClusterDomain)+".") {
		return asked, nil
	}
	addresses, _ := table.wildcard(asked)
	return asked, addresses
}

// forward returns the first useful reply, else the first refusal, else nil.
func (r *Resolver) forward(network string, query *dns.Msg) *dns.Msg {
	client := dns.Client{Net: network, UDPSize: dns.DefaultMsgSize}
	var refusal *dns.Msg
	for _, server := range r.config.Upstreams {
		ctx, cancel := context.WithTimeout(context.Background(), upstreamTimeout)
		reply, _, err := client.ExchangeContext(ctx, query, server.String())
		cancel()
		switch {
		case err != nil:
			r.config.Log.Debug("a name server did not answer", "server", server, "error", err)
		case slices.Contains([]int{dns.RcodeServerFailure, dns.RcodeRefused}, reply.Rcode):
			refusal = cmp.Or(refusal, reply)
		default:
			return reply
		}
	}
	return refusal
}

func bare(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
