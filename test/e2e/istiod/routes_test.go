package istiod

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	xdscorev3 "github.com/cncf/xds/go/xds/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/set_filter_state/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/proto"
)

// reachableHost returns a copy of the virtual host, with the routes that test filter state decided.
func (key outcomeKey) reachableHost() *routev3.VirtualHost {
	if key.host == nil {
		return nil
	}
	host := proto.CloneOf(key.host)
	host.Routes = slices.DeleteFunc(host.GetRoutes(), func(r *routev3.Route) bool { return !every(r.GetMatch().GetFilterState(), key.hasState) })
	if i := slices.IndexFunc(host.GetRoutes(), func(r *routev3.Route) bool { return len(r.GetMatch().GetFilterState()) > 0 }); i >= 0 {
		host.Routes = host.GetRoutes()[:i+1] // such a route tests nothing else
		host.GetRoutes()[i].Match.FilterState = nil
	}
	return host
}

// hasState evaluates a test of what the listener has noted: a flag, or the address that was dialled.
func (key outcomeKey) hasState(m *matcherv3.FilterStateMatcher) bool {
	noted := slices.ContainsFunc(key.listener.GetListenerFilters(), func(f *listenerv3.ListenerFilter) bool {
		config := new(statev3.Config)
		return f.GetTypedConfig().UnmarshalTo(config) == nil && config.GetOnAccept()[0].GetObjectKey() == m.GetKey()
	})
	return noted && (m.GetAddressMatch() == nil || slices.ContainsFunc(m.GetAddressMatch().GetRanges(), func(r *xdscorev3.CidrRange) bool {
		return netip.PrefixFrom(netip.MustParseAddr(r.GetAddressPrefix()), int(r.GetPrefixLen().GetValue())).Contains(key.to.Addr())
	}))
}

func (e *envoy) describeHTTP(o *outcome, manager *hcmv3.HttpConnectionManager, host *routev3.VirtualHost) {
	routes := proto.CloneOf(e.routesOf(manager))
	for _, filter := range manager.GetHttpFilters() {
		o.settings.add("filters["+lastWord(filter.GetName())+"]", filter.GetTypedConfig())
	}
	manager.RouteSpecifier, manager.HttpFilters = nil, nil
	o.settings.add("http", manager)
	if o.summary += "HTTP"; host == nil {
		o.summary += " 404"
		return
	}
	var actions []string
	for i, route := range host.GetRoutes() {
		known := len(o.clusters)
		actions = append(actions, e.describeAction(o, route))
		simplifyAction(route.GetRoute(), slices.ContainsFunc(o.clusters[known:], e.hashes))
		sortMatchers(route.GetMatch())
		o.settings.add(fmt.Sprintf("routes[%d]", i), route)
	}
	o.summary += " " + strings.Join(actions, "; ")
	if !slices.ContainsFunc(host.GetRoutes(), func(r *routev3.Route) bool { return r.GetDirectResponse() != nil }) {
		routes.MaxDirectResponseBodySizeBytes = nil
	}
	if len(routes.GetVirtualHosts()) == 1 && slices.Contains(host.GetDomains(), "*") {
		routes.IgnorePortInHostMatching = false
	}
	routes.VirtualHosts, host.Domains, host.Routes = nil, nil, nil
	o.settings.add("config", routes)
	o.settings.add("host", host)
}

// describeAction says where a route sends requests, and takes the clusters' names out of it.
func (e *envoy) describeAction(o *outcome, route *routev3.Route) string {
	action := route.GetRoute()
	switch {
	case route.GetRedirect() != nil:
		return "redirect"
	case action == nil:
		return fmt.Sprint(route.GetDirectResponse().GetStatus())
	}
	for _, mirror := range action.GetRequestMirrorPolicies() {
		mirror.Cluster = e.goesTo(o, mirror.GetCluster())
	}
	split := action.GetWeightedClusters().GetClusters()
	if len(split) == 0 {
		defer func() { action.ClusterSpecifier = nil }()
		return e.goesTo(o, action.GetCluster())
	}
	var names []string
	for _, share := range split {
		names, share.Name = append(names, e.goesTo(o, share.GetName())), ""
	}
	if len(split) == 1 {
		if split[0].Weight = nil; proto.Size(split[0]) == 0 {
			action.ClusterSpecifier = nil
		}
	}
	return strings.Join(names, " ")
}

// sortMatchers orders conditions that must all hold, and writes each in one way.
func sortMatchers(match *routev3.RouteMatch) {
	for _, header := range match.GetHeaders() {
		if present, ok := header.GetHeaderMatchSpecifier().(*routev3.HeaderMatcher_PresentMatch); ok && header.GetInvertMatch() {
			present.PresentMatch, header.InvertMatch = !present.PresentMatch, false
		}
	}
	slices.SortStableFunc(match.GetHeaders(), func(a, b *routev3.HeaderMatcher) int { return cmp.Compare(a.GetName(), b.GetName()) })
	slices.SortStableFunc(match.GetQueryParameters(), func(a, b *routev3.QueryParameterMatcher) int { return cmp.Compare(a.GetName(), b.GetName()) })
}

// simplifyAction writes equivalent forms alike, and drops the hash keys that no cluster uses.
func simplifyAction(action *routev3.RouteAction, hashed bool) {
	if action == nil {
		return
	}
	action.HashPolicy = slices.CompactFunc(action.GetHashPolicy(), func(a, b *routev3.RouteAction_HashPolicy) bool { return proto.Equal(a, b) })
	if !hashed {
		action.HashPolicy = nil
	}
	if limit := action.GetMaxGrpcTimeout(); limit != nil && limit.AsDuration() == 0 { //nolint:staticcheck // istiod sends it
		action.MaxGrpcTimeout, action.MaxStreamDuration = nil, &routev3.RouteAction_MaxStreamDuration{GrpcTimeoutHeaderMax: limit} //nolint:staticcheck // likewise
	}
}
