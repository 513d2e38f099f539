package waypoint

import (
	"cmp"
	"slices"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/xds"
)

// The types of resource, as indexes.
const (
	clusters = iota
	assignments
	listeners
	routes
	extensions
	secrets
	resourceTypes
)

var typeURLs = [resourceTypes]string{xds.ClusterType, xds.EndpointType, xds.ListenerType, xds.RouteType, jwtauthn.ExtensionType, xds.SecretType}

// A share is what one service or workload adds to a waypoint. It is nil for one that the waypoint does not serve.
type share struct {
	resources [resourceTypes]resources.List
	addresses []address
}

var noShare = new(share)

func (s *share) equal(other *share) bool {
	s, other = cmp.Or(s, noShare), cmp.Or(other, noShare)
	return slices.EqualFunc(s.resources[:], other.resources[:], resources.List.Equal) && slices.Equal(s.addresses, other.addresses)
}

func (s *share) add(kind int, more ...*xds.Resource) {
	s.resources[kind] = append(s.resources[kind], more...)
}

func (s *share) addSet(kind int, set xds.Set) {
	for _, r := range set.All() {
		s.add(kind, r)
	}
}

func (s *share) addClusters(all ...*clusterv3.Cluster) {
	for _, c := range all {
		s.add(clusters, resources.Encode(c.GetName(), c))
	}
}

func (s *share) addListeners(all ...*listenerv3.Listener) {
	for _, l := range all {
		s.add(listeners, resources.Encode(l.GetName(), l))
	}
}

// A sum is that of some shares. It never changes.
type sum struct {
	sets      [resourceTypes]xds.Set
	addresses *addressTable // the same for as long as no address changes
}

func newSum[K comparable](K) func([]incr.Delta[*share]) *sum {
	var (
		counted [resourceTypes]resources.Counted
		index   addressIndex
	)
	return func(deltas []incr.Delta[*share]) *sum {
		next := new(sum)
		for kind := range counted {
			counted[kind] = resources.Update(counted[kind], deltas, func(s *share) resources.List { return cmp.Or(s, noShare).resources[kind] })
			next.sets[kind] = counted[kind].Set
		}
		for _, d := range deltas {
			index.move(d.ID, cmp.Or(d.Old, noShare).addresses, cmp.Or(d.New, noShare).addresses)
		}
		next.addresses = index.table()
		return next
	}
}
