package view

import (
	"cmp"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// A claim is what one hostname asks of one outbound listener.
type claim struct {
	listener string
	socket   listener.Socket
	hostname string
	owner    *aggregate.Definition // nil for a host that only a VirtualService names

	chains []listener.Chain
	host   *virtualHost
	// passive marks a virtual host that is served only if another claim makes the listener speak HTTP.
	passive bool
	// alone is the whole listener, if the claim needs nothing else and no other is made on it.
	alone *xds.Resource
}

// claims are those on one listener, by hostname.
type claims = pmap.Map[*claim]

func (c *claim) kubernetes() bool { return c.owner != nil && c.owner.Kubernetes() }

// compare orders claims by precedence, the best first.
func (c *claim) compare(other *claim) int {
	by := 0
	switch {
	case c.owner != nil && other.owner != nil:
		by = c.owner.Compare(other.owner)
	case c.owner != nil:
		by = -1
	case other.owner != nil:
		by = 1
	}
	return cmp.Or(by, cmp.Compare(c.hostname, other.hostname))
}

// A virtualHost is one, encoded as a part of a route configuration.
type virtualHost struct {
	part *xds.Part
	// message is kept only where another host may have one of its domains, which a Kubernetes Service's cannot.
	message *routev3.VirtualHost
}

func hostPart(host *routev3.VirtualHost) *xds.Part {
	return must(xds.EncodePart(&routev3.RouteConfiguration{VirtualHosts: []*routev3.VirtualHost{host}}))
}
