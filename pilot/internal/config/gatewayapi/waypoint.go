package gatewayapi

import (
	"cmp"
	"fmt"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// HBONE is the protocol of a waypoint's listener.
const HBONE gatewayv1.ProtocolType = "HBONE"

// WaypointsKey finds every Gateway that is a waypoint.
var WaypointsKey = configstore.Key{Index: "waypoints"}

// IsWaypoint reports whether the Gateway is one.
func (g *Gateway) IsWaypoint() bool { return gatewaystate.IsWaypointClass(g.Class) }

func (g *Gateway) readWaypoint(f validate.Field, spec *gatewayv1.GatewaySpec) {
	g.Service = gatewaystate.ResourceName(f.Meta.Name, g.Class, f.Meta.Annotations)
	g.Listeners = g.listeners(f.At("listeners"), spec.Listeners, (*Listener).readTunnel)
	f.At("tls").Ignored(spec.TLS != nil)
	f.At("allowedListeners").Ignored(spec.AllowedListeners != nil)
}

// readTunnel reads a waypoint's listener. Its namespaces are those that may use the waypoint. It takes no
// route, since those attach to Services.
func (l *Listener) readTunnel(r *Review, f validate.Field, written gatewayv1.Listener) {
	protocol := confine(r, f, gatewayv1.ListenerReasonUnsupportedProtocol, func() {
		if l.Protocol != HBONE {
			f.At("protocol").Unsupported(string(l.Protocol), "the listener is not served", "give a waypoint one listener, for HBONE on port 15008")
		}
	})
	unavailable := confine(r, f, gatewayv1.ListenerReasonPortUnavailable, func() {
		if l.Port = port(f.At("port"), written.Port); l.Port != capture.TunnelPort && protocol == nil {
			f.At("port").Invalid(fmt.Sprint(written.Port), "not the port of HBONE", "use 15008")
		}
	})
	allowed := ptr.Deref(written.AllowedRoutes, gatewayv1.AllowedRoutes{})
	value := confine(r, f, gatewayv1.ListenerReasonUnsupportedValue, func() {
		from := ptr.Deref(allowed.Namespaces, gatewayv1.RouteNamespaces{})
		l.Namespaces = newNamespaces(f.At("allowedRoutes.namespaces"), ptr.Deref(from.From, gatewayv1.NamespacesFromSame), from.Selector)
	})
	l.Fault = cmp.Or(protocol, unavailable, value)
	f.At("hostname").Ignored(written.Hostname != nil)
	f.At("tls").Ignored(written.TLS != nil)
	f.At("allowedRoutes.kinds").Ignored(len(allowed.Kinds) > 0)
}
