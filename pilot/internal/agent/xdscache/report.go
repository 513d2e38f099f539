package xdscache

import (
	"cmp"
	"slices"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/xdsrelay"
	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/xds"
)

// A report stays well within the control plane's limits.
const maxNacks, maxNamesInNack = 20, 100

// told is what the control plane has heard on one stream.
type told struct {
	loaded  []string
	reports map[string]string // by type
}

// news returns the requests that bring the control plane up to date with Envoy. Acknowledgements come last, so
// that it never takes a sidecar for synced that is not.
func (u *upstream) news() (requests []*discoveryv3.DeltaDiscoveryRequest) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if loaded := u.loader.Loaded(); !slices.Equal(loaded, u.told.loaded) {
		requests = append(requests, &discoveryv3.DeltaDiscoveryRequest{
			TypeUrl: lazy.LoadedType, ResourceNamesSubscribe: without(loaded, u.told.loaded), ResourceNamesUnsubscribe: without(u.told.loaded, loaded),
		})
		u.told.loaded = loaded
	}
	var types []xds.TypeStatus
	for _, stream := range u.ads.Streams() {
		if stream.Stream == u.envoy {
			types = stream.Types
		}
	}
	for _, t := range types {
		none := xdsrelay.Report(nil).String()
		if report := u.reportOn(t).String(); slices.Contains(lazy.Types, t.TypeURL) && report != cmp.Or(u.told.reports[t.TypeURL], none) {
			requests = append(requests, &discoveryv3.DeltaDiscoveryRequest{TypeUrl: t.TypeURL, ErrorDetail: status.New(codes.InvalidArgument, report).Proto()})
			u.told.reports[t.TypeURL] = report
		}
	}
	switch {
	case !settled(types):
	case u.loader.Settle():
		u.passOn(nil)
	default:
		for typeURL, nonce := range u.owed {
			requests = append(requests, &discoveryv3.DeltaDiscoveryRequest{TypeUrl: typeURL, ResponseNonce: nonce})
		}
		clear(u.owed)
	}
	return requests
}

// settled reports whether Envoy has replied to all that there is for it. It asks for listeners only once its
// clusters have warmed.
func settled(types []xds.TypeStatus) bool {
	return slices.ContainsFunc(types, func(t xds.TypeStatus) bool { return t.TypeURL == xds.ListenerType }) &&
		!slices.ContainsFunc(types, func(t xds.TypeStatus) bool { return t.State == xds.Pending })
}

// reportOn returns the rejections of a type that still stand, the oldest first.
func (u *upstream) reportOn(t xds.TypeStatus) (report xdsrelay.Report) {
	rejection := cmp.Or(t.Rejection, new(xds.Rejection))
	for _, nack := range rejection.Nacks {
		report = append(report, xdsrelay.Nack{
			Message: nack.Message, Names: nack.Names[:min(len(nack.Names), maxNamesInNack)],
			At: nack.At, Changed: xdsrelay.PeriodOf(nack.Changed.From, nack.Changed.To),
		})
	}
	if t.TypeURL == xds.ClusterType {
		// Envoy's stream forgets a cluster's rejection once an empty one has been accepted in its place.
		for name, nack := range u.loader.Refused() {
			if !slices.Contains(rejection.Names, name) {
				report = append(report, nack)
			}
		}
	}
	slices.SortFunc(report, func(a, b xdsrelay.Nack) int { return cmp.Or(a.At.Compare(b.At), slices.Compare(a.Names, b.Names)) })
	return report[:min(len(report), maxNacks)]
}

// without returns the names that are not in a sorted list.
func without(names, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, found := slices.BinarySearch(sorted, name)
		return found
	})
}
