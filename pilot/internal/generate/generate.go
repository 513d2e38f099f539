// Package generate lists the kinds of proxy that Fairway serves. Each has a package below this one,
// whose generator turns the mesh into the resources that such a proxy is sent.
package generate

import (
	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/nametable"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/proxyless"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/sidecar"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/ztunnel"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

// A Generator derives the config of one kind of proxy, within one graph.
type Generator interface {
	// SnapshotFunc returns the function that derives one proxy's snapshot: all its xDS resources. The graph
	// calls that again whenever something that it read has changed.
	SnapshotFunc(*view.Proxy) func(*incr.Ctx) xds.Snapshot
}

// A Kind says how one kind of proxy is served.
type Kind struct {
	New func(*view.Views) Generator
	// OnDemand are the types that the proxy gets only by asking. Its subscriptions to them are inputs of the graph.
	OnDemand []string
	// SendAll are those among them that it may ask for by one name and be sent under another.
	SendAll []string
	// Awaited are the types of which a missing resource is left pending, rather than reported as removed.
	Awaited []string
	// Required are the types without which it serves nothing, so it is not synced until it has asked for them.
	Required []string
}

// Envoy asks for its listeners only once its clusters have warmed, so one that is stuck there has accepted all
// that it was sent.
var envoyTypes = []string{xds.ClusterType, xds.ListenerType}

// Kinds has every kind of proxy.
var Kinds = map[proxy.Kind]Kind{
	proxy.Sidecar:   {New: of(sidecar.New), Required: envoyTypes},
	proxy.Router:    {New: of(gateway.New), Required: envoyTypes, Awaited: []string{xds.SecretType}},
	proxy.Waypoint:  {New: of(waypoint.New), Required: envoyTypes, Awaited: []string{xds.SecretType}},
	proxy.Proxyless: {New: of(proxyless.New), OnDemand: proxyless.Types},
	proxy.Ztunnel: {
		New: of(ztunnel.New), Required: []string{ambientapi.AddressType, ambientapi.AuthorizationType},
		OnDemand: []string{ambientapi.AddressType}, SendAll: []string{ambientapi.AddressType},
	},
	proxy.DNS: {New: of(nametable.New)},
}

func of[G Generator](construct func(*view.Views) G) func(*view.Views) Generator {
	return func(v *view.Views) Generator { return construct(v) }
}

// All returns a generator of each kind.
func All(v *view.Views) map[proxy.Kind]Generator {
	generators := make(map[proxy.Kind]Generator, len(Kinds))
	for name, kind := range Kinds {
		generators[name] = kind.New(v)
	}
	return generators
}
