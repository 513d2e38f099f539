package sidecar

import (
	"cmp"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// A listenerPart is what one hostname asks of one outbound listener.
type listenerPart struct {
	listener string
	socket   listener.Socket
	hostname string
	owner    *aggregate.Definition // nil for a host that only a VirtualService names

	chains []listener.Chain
	// nameChains tell the host from others that have the same address, if there are any.
	nameChains []listener.Chain
	// wholePortTargets are the tcp_proxy targets of a TCP port that has no address, and so takes every connection to the port.
	wholePortTargets []route.WeightedTarget

	host *virtualHost
	// podRoute takes the requests for a headless Service's pods that name no host. See unknown.go.
	podRoute string
	// guarded marks a virtual host whose every IP can have an IP_port listener of its own (guard.go), so that
	// a TCP service may take 0.0.0.0_port.
	guarded bool
	// passive marks a virtual host that is served only if another part makes the listener speak HTTP.
	passive bool
	// coversNames marks a wildcard that could match the name of a Kubernetes Service.
	coversNames bool

	// exclusive is the encoded listener, for as long as no other host has a part in it.
	exclusive *xds.Resource
}

func (p *listenerPart) kubernetes() bool { return p.owner != nil && p.owner.Kubernetes() }

// mayClash reports whether another part could ask for the same, so that precedence has to decide.
func (p *listenerPart) mayClash() bool {
	return len(p.chains) > 0 || p.host != nil && p.host.message != nil
}

// compare orders parts by precedence, the best first.
func (p *listenerPart) compare(other *listenerPart) int {
	by := 0
	switch {
	case p.owner != nil && other.owner != nil:
		by = p.owner.Compare(other.owner)
	case p.owner != nil:
		by = -1
	case other.owner != nil:
		by = 1
	}
	return cmp.Or(by, cmp.Compare(p.hostname, other.hostname))
}

// A virtualHost is an Envoy VirtualHost, encoded as a part of a route configuration.
type virtualHost struct {
	part *xds.Part // nil if it is a resource of its own
	// message is kept only if another host may have one of its domains, and it may have to give that up.
	message *routev3.VirtualHost
}

// bucketed reports whether the host, which may be nil, goes in a [hostBucket].
func (h *virtualHost) bucketed() bool { return h != nil && h.part != nil && h.message == nil }

func encodeHost(host *routev3.VirtualHost) *xds.Part {
	return resources.EncodePart(&routev3.RouteConfiguration{VirtualHosts: []*routev3.VirtualHost{host}})
}
