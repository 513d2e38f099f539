package sidecar

import (
	"net/netip"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/xds"
)

// An unknownKey holds all that decides where a shared listener sends a request whose host no service has.
type unknownKey struct {
	podRoutes    pmap.Map[string] // of headless Services, by hostname
	wholePort    *listenerPart    // the TCP port that takes all other connections, if any
	registryOnly bool
	lazy         bool
}

// encodePodRoute returns the route to some pods as the bytes of a virtual host that has nothing else.
func encodePodRoute(pods []netip.Addr, target route.Target) string {
	if len(pods) == 0 {
		return ""
	}
	return string(hostBytes(&routev3.VirtualHost{Routes: []*routev3.Route{listener.AddressRoute(pods, target.Cluster)}}))
}

func hostBytes(host *routev3.VirtualHost) []byte {
	return resources.Encode(host.GetName(), host).Bytes()
}

func buildUnknownHost(_ *incr.Ctx, key unknownKey) *xds.Part {
	rest := listener.UnknownHost(key.registryOnly)
	if key.wholePort != nil {
		rest.Routes = listener.WholePortRoutes(key.wholePort.wholePortTargets, key.registryOnly)
		if key.lazy {
			route.SkipLoading(rest.GetRoutes(), missingAmong(key.wholePort.wholePortTargets))
		}
	}
	// Protobuf reads messages that are put end to end as one, with their routes in that order.
	var joined []byte
	for _, podRoute := range key.podRoutes.All() {
		joined = append(joined, podRoute...)
	}
	host := new(routev3.VirtualHost)
	host.ProtoReflect().SetUnknown(append(joined, hostBytes(rest)...))
	return encodeHost(host)
}
