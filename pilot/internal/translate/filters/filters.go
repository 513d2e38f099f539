// Package filters puts the filters of a chain in order, for every kind of proxy. A caller says which
// filters it has for each phase, and never where they go.
package filters

import (
	"slices"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// Phases holds filters by what they are for, in the order in which they run.
type Phases[Filter any] struct {
	// OnDemand loads a request's cluster, before any other filter looks at that.
	OnDemand []Filter
	// ExternalAuthorization comes next, as in Istio: a provider sees the caller's token before it is
	// removed, and may exchange a session for one.
	ExternalAuthorization []Filter
	// Authentication verifies tokens, whose claims the later phases read.
	Authentication []Filter
	// Authorization comes before the rest, so that nothing answers a request that a policy denies.
	Authorization []Filter
	// Telemetry comes before faults and local replies, so that it counts them.
	Telemetry []Filter
	// Traffic has those that shape or answer a request: faults, CORS, gRPC-Web.
	Traffic []Filter
}

func (p Phases[Filter]) endingIn(terminal Filter) []Filter {
	return slices.Concat(p.OnDemand, p.ExternalAuthorization, p.Authentication, p.Authorization, p.Telemetry, p.Traffic, []Filter{terminal})
}

// HTTP is the filters of a connection manager.
type HTTP Phases[*hcmv3.HttpFilter]

var router = typed.HTTPFilter("envoy.filters.http.router", &routerv3.Router{})

// List returns them in order, with the router last.
func (p HTTP) List() []*hcmv3.HttpFilter { return Phases[*hcmv3.HttpFilter](p).endingIn(router) }

// Network is the filters of a chain that does not speak HTTP.
type Network Phases[*listenerv3.Filter]

// List returns them in order, with the filter that takes the connection last.
func (p Network) List(terminal *listenerv3.Filter) []*listenerv3.Filter {
	return Phases[*listenerv3.Filter](p).endingIn(terminal)
}
