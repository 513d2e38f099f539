package difference

import (
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/istiogateway"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry/aggregate"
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
		service := m.Registry.Resolve(m.Ctx, h.name, aggregate.Client{Namespace: h.Ref.Namespace})
		return service != nil && slices.ContainsFunc(m.Registry.Endpoints(m.Ctx, service), func(e aggregate.Endpoint) bool {
			return gatewaystate.ReachesProxy(e.Address, e.Port)
		})
	})(m)
}
