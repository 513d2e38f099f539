package difference

import (
	"cmp"
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/istiogateway"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

var (
	istioGateways = objects(func(*Mesh, *istiogateway.Object) bool { return true })
	gateways      = either(istioGateways, objects(func(*Mesh, *gatewayapi.GatewayObject) bool { return true }))
)

func withheldFromGateways(m *Mesh) []Place {
	if len(gateways(m)) == 0 {
		return nil
	}
	return hosts(func(_ *Mesh, h host) bool {
		return h.hasPort(func(p registry.Port) bool {
			target := cmp.Or(p.Target, p.Number)
			if len(h.Endpoints) == 0 {
				return resolvesByDNS(m, h) && gatewaystate.Reserved(target)
			}
			return slices.ContainsFunc(h.Endpoints, func(e registry.Endpoint) bool {
				port := target
				if i := slices.IndexFunc(e.Ports, func(own registry.NamedPort) bool { return own.Name == p.Name }); i >= 0 {
					port = e.Ports[i].Number
				}
				return gatewaystate.ReachesProxy(e.Address, port)
			})
		})
	})(m)
}
