package difference

import (
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/istiogateway"
)

var (
	istioGateways = objects(func(*Mesh, *istiogateway.Object) bool { return true })
	gateways      = either(istioGateways, objects(func(*Mesh, *gatewayapi.GatewayObject) bool { return true }))
)
