package resources

import (
	"fmt"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/xds"
)

// Encode returns a message as a resource.
//
// Encoding fails only on text that is not UTF-8, which the feed keeps out. If some gets here all the
// same, the result is an [xds.Failed]: no proxy is sent it, and the status of each that should have
// been traces it to its objects.
func Encode(name string, m proto.Message) *xds.Resource {
	r, err := xds.Encode(name, m)
	if err != nil {
		return xds.Failed("type.googleapis.com/"+string(proto.MessageName(m)), name, err)
	}
	return r
}

// EncodePart returns a message as a part of a resource. If it cannot be encoded, the result is an
// [xds.FailedPart], and the resource is sent with its other parts.
func EncodePart(m proto.Message) *xds.Part {
	part, err := xds.EncodePart(m)
	if err == nil {
		return part
	}
	routes, _ := m.(*routev3.RouteConfiguration)
	// Virtual hosts stay, without routes, or their requests would pass through as those for unknown hosts do.
	closed := new(routev3.RouteConfiguration)
	for _, host := range routes.GetVirtualHosts() {
		closed.VirtualHosts = append(closed.VirtualHosts, &routev3.VirtualHost{Name: host.GetName(), Domains: host.GetDomains()})
		err = fmt.Errorf("%w, in the routes of %s", err, host.GetName())
	}
	substitute, _ := xds.EncodePart(closed) // nil if the names themselves are at fault
	return xds.FailedPart(substitute, err)
}
