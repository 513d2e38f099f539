package authz

import (
	"fmt"
	"slices"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	setstatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/set_filter_state/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// clusterKey is the filter state that names a TCP proxy's cluster for one connection.
const clusterKey = "envoy.tcp_proxy.cluster"

// A Share is a cluster's part of a TCP proxy's connections.
type Share struct {
	Cluster string
	Weight  uint32
}

// RefusesByCluster reports whether the result of [NetworkFiltersOn] relies on the TCP proxy to take its
// cluster from filter state. One with weighted clusters does not, so it needs [Split] instead.
func RefusesByCluster(filters []*listenerv3.Filter) bool {
	return len(filters) > 0 && filters[0].GetName() == typed.SetFilterState
}

// Split returns the filter that shares connections out by weight, for a TCP proxy whose own cluster is the
// last. It goes before the policies, which overrule it.
func Split(shares []Share) *listenerv3.Filter {
	// CEL has no random numbers, and a format string no '%'. This is a multiplicative hash of the connection's number.
	low32 := func(n string) string { return fmt.Sprintf("(%[1]s - %[1]s / 4294967296u * 4294967296u)", n) }
	hash := low32("(" + low32("connection.id") + " * 2654435761u)")
	var total, sum float64
	for _, share := range shares {
		total += float64(share.Weight)
	}
	var values []*statev3.FilterStateValue
	for _, share := range shares[:len(shares)-1] {
		sum += float64(share.Weight)
		value := typed.FilterState(clusterKey, fmt.Sprintf("%%CEL(%s < %du ? %s : '')%%", hash, uint64(sum/total*(1<<32)), celString(share.Cluster)))
		value.SkipIfEmpty, values = true, append(values, value)
	}
	slices.Reverse(values) // the last one to be set holds
	return typed.NetworkFilter(typed.SetFilterState, &setstatev3.Config{OnNewConnection: values})
}
