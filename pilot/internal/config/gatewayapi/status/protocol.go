package status

import (
	"fmt"

	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// checkProtocols warns of backends to which a gateway will probably speak the wrong protocol.
// Neither case is certain, so no status shows them.
func (v *verdict) checkProtocols(backends gatewayapi.Resolver, passthrough bool) {
	grpc := backends.Route.Spec.Kind == gatewaystate.KindGRPCRoute
	if v.check == nil || !grpc && !passthrough {
		return
	}
	for _, ref := range backends.Route.Spec.Rules.Backends {
		to, fault := backends.Backend(ref)
		if fault != nil {
			continue
		}
		service := v.s.Registry.ResolveTarget(v.c, to.Host, aggregate.Client{Namespace: backends.Client})
		if grpc && !service.Port(to.Port).Protocol.IsHTTP2() {
			v.warn(ref.Field+".port", fmt.Sprint(to.Port), service.Hostname+" does not declare HTTP/2 on this port, so the gateway speaks HTTP/1.1 to it",
				"give the port the appProtocol grpc or kubernetes.io/h2c")
		}
		if tls := gatewayapi.BackendTLSFor(v.c, v.s, service, to.Port); passthrough && tls != nil {
			v.warn(ref.Field, to.Host, "the client's TLS is wrapped in that of "+tls.Policy.String(), "pass TLS through to a port that has no policy")
		}
	}
}
