package istiod

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	tcpproxyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	"google.golang.org/protobuf/proto"
)

// An outcome is what becomes of a probe.
type outcome struct {
	summary  string   // such as "HTTP outbound|80||cart.shop.svc.cluster.local 404"
	clusters []string // those that it names
	settings facts
}

var (
	closed = &outcome{summary: "closed"}
	waits  = &outcome{summary: "waits for the client"}
)

const (
	passthrough = "PassthroughCluster"
	blackHole   = "BlackHoleCluster"
	// missingCluster stands for any that does not exist, or can have no endpoints: their routes all fail alike.
	missingCluster = "missing"
)

type outcomeKey struct {
	listener *listenerv3.Listener
	chain    *listenerv3.FilterChain
	host     *routev3.VirtualHost
	to       netip.AddrPort // set only if policies or routes may test it
}

func (e *envoy) outcomeOf(p probe) *outcome {
	l := e.listenerFor(p)
	key := outcomeKey{listener: l, chain: chainFor(l, p)}
	manager := e.managers[key.chain]
	inspected := inspects(l, "tls", p.to.Port()) || inspects(l, "http", p.to.Port())
	switch {
	case p.opens == withNothing && inspected && l.GetListenerFiltersTimeout() != nil && l.GetListenerFiltersTimeout().AsDuration() == 0:
		return waits
	case p.opens == withNothing && (manager != nil || key.chain.GetTransportSocket() != nil):
		return waits
	case key.chain == nil, p.opens != withTLS && key.chain.GetTransportSocket() != nil:
		return closed
	case manager != nil && p.opens != withHTTP && key.chain.GetTransportSocket() == nil:
		return closed // it cannot be read as HTTP
	}
	key.host = virtualHostFor(e.routesOf(manager), cmp.Or(p.name, unknownName))
	if p.inbound || slices.ContainsFunc(key.host.GetRoutes(), func(r *routev3.Route) bool { return len(r.GetMatch().GetFilterState()) > 0 }) {
		key.to = p.to
	}
	if e.outcomes[key] == nil {
		e.outcomes[key] = e.describe(key)
	}
	return e.outcomes[key]
}

func (e *envoy) describe(key outcomeKey) *outcome {
	o := &outcome{settings: facts{}}
	l, chain := proto.CloneOf(key.listener), proto.CloneOf(key.chain)
	// What chose the chain has had its effect.
	l.Address, l.FilterChains, l.DefaultFilterChain, l.ListenerFilters = nil, nil, nil, nil
	if bind := l.GetBindToPort(); bind != nil && !bind.GetValue() { // another listener accepts its connections
		l.MaxConnectionsToAcceptPerSocketEvent = e.listeners["virtualOutbound"].GetMaxConnectionsToAcceptPerSocketEvent()
	}
	if options := l.GetSocketOptions(); len(options) == 1 && options[0].GetLevel() == 1 && options[0].GetName() == 2 {
		l.SocketOptions = nil // SO_REUSEADDR, which Envoy sets anyway
	}
	chain.FilterChainMatch, chain.Filters = nil, nil
	o.settings.add("listener", l)
	if chain.GetTransportSocket() != nil {
		o.summary = "mutual TLS, "
		o.settings.add("tls", chain.GetTransportSocket().GetTypedConfig())
		chain.TransportSocket = nil
	} else {
		chain.TransportSocketConnectTimeout = nil // there is no handshake to limit
	}
	o.settings.add("chain", chain)
	for _, filter := range key.chain.GetFilters() {
		switch config, _ := filter.GetTypedConfig().UnmarshalNew(); config := config.(type) {
		case *hcmv3.HttpConnectionManager:
			e.describeHTTP(o, config, key.reachableHost())
		case *tcpproxyv3.TcpProxy:
			e.describeTCP(o, config)
			// Without redirection there is no original destination to pass a connection on to.
			nowhere := o.clusters[0] == passthrough && socketOf(key.listener).Addr().IsLoopback()
			if nowhere || slices.Equal(o.clusters, []string{blackHole}) || slices.Equal(o.clusters, []string{missingCluster}) {
				return closed
			}
		default:
			o.settings.add("filters["+lastWord(filter.GetName())+"]", filter.GetTypedConfig())
		}
	}
	o.settings.take("filters[rbac]")
	o.settings.addRefusals(policiesOf(key.chain, e.managers[key.chain]), key.requests(e.managers[key.chain] != nil))
	o.settings.simplify()
	return o
}

// goesTo notes a cluster, and returns the name that it is compared by.
func (e *envoy) goesTo(o *outcome, cluster string) string {
	c := e.clusters[cluster]
	if cluster != blackHole && c.GetType() == clusterv3.Cluster_STATIC && c.GetClusterType() == nil && len(c.GetLoadAssignment().GetEndpoints()) == 0 {
		cluster = missingCluster
	}
	o.clusters = append(o.clusters, cluster)
	return cluster
}

func (e *envoy) hashes(cluster string) bool {
	policy := e.clusters[cluster].GetLbPolicy()
	return policy == clusterv3.Cluster_RING_HASH || policy == clusterv3.Cluster_MAGLEV
}

func (e *envoy) describeTCP(o *outcome, proxy *tcpproxyv3.TcpProxy) {
	o.summary += "TCP"
	split := proxy.GetWeightedClusters().GetClusters()
	if len(split) == 0 {
		o.summary += " " + e.goesTo(o, proxy.GetCluster())
	}
	for _, share := range split {
		if o.summary += " " + e.goesTo(o, share.GetName()); len(split) > 1 {
			o.summary += fmt.Sprint("*", share.GetWeight())
		}
	}
	proxy.ClusterSpecifier = nil
	if !slices.ContainsFunc(o.clusters, e.hashes) {
		proxy.HashPolicy = nil
	}
	o.settings.add("tcp", proxy)
}
