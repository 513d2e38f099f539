package gatewayapi

import (
	"fmt"
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Families are the values of [Listener.Family].
var Families = []gatewayv1.ProtocolType{gatewayv1.HTTPProtocolType, gatewayv1.TLSProtocolType, gatewayv1.TCPProtocolType}

// Family returns what the listeners of one port must have in common. HTTPS and TLS both begin with
// a handshake, whose server name tells them apart.
func (l Listener) Family() gatewayv1.ProtocolType {
	if l.Protocol == gatewayv1.HTTPSProtocolType {
		return gatewayv1.TLSProtocolType
	}
	return l.Protocol
}

// Conflicted reports whether a listener's fault is a conflict. The fault may be nil.
func (f *Fault) Conflicted() bool {
	return f != nil && (f.Code == string(gatewayv1.ListenerReasonProtocolConflict) || f.Code == string(gatewayv1.ListenerReasonHostnameConflict))
}

// ConflictWith returns the fault of a listener that cannot be told from another, which is named
// rival in the message, or else nil.
func (l Listener) ConflictWith(other Listener, rival string) *Fault {
	switch {
	case l.Port != other.Port || other.Fault != nil:
		return nil
	case l.Family() != other.Family():
		return NewFault(gatewayv1.ListenerReasonProtocolConflict, l.Field+".protocol", string(l.Protocol),
			fmt.Sprintf("%s has port %d for %s", rival, l.Port, other.Protocol), "move one of them to another port")
	case l.Hostname == other.Hostname:
		return NewFault(gatewayv1.ListenerReasonHostnameConflict, l.Field+".hostname", l.Hostname,
			fmt.Sprintf("%s has the same hostname on port %d", rival, l.Port), "give one of them another hostname or port")
	}
	return nil
}

// markConflicts refuses the listeners of one object that conflict. The API lets none of them win.
func markConflicts(listeners []Listener, compared func(a, b Listener) bool) {
	written := slices.Clone(listeners)
	for i := range listeners {
		for j, other := range written {
			if i != j && listeners[i].Fault == nil && compared(listeners[i], other) {
				listeners[i].Fault = listeners[i].ConflictWith(other, "the listener "+other.Name)
			}
		}
	}
}
