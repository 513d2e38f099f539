package gatewayapi

import (
	"fmt"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// A ListenerSet is what a ListenerSet says.
type ListenerSet struct {
	Gateway   gatewaystate.Object // zero if its parent is of another kind
	Listeners []Listener
	Review
}

func newListenerSet(f validate.Field, spec *gatewayv1.ListenerSetSpec) *ListenerSet {
	set, parent := &ListenerSet{}, spec.ParentRef
	name := required(f.At("parentRef.name"), parent.Name, "name a Gateway")
	if kind := valueOr(parent.Kind, gatewaystate.KindGateway); kind == gatewaystate.KindGateway && valueOr(parent.Group, Group) == Group {
		set.Gateway = gatewaystate.Object{Kind: kind, Namespace: valueOr(parent.Namespace, f.Meta.Namespace), Name: name}
	} else {
		f.At("parentRef.kind").Invalid(kind, "not a Gateway of "+Group, "name a Gateway")
	}
	written := make([]gatewayv1.Listener, len(spec.Listeners))
	for i, entry := range spec.Listeners {
		written[i] = gatewayv1.Listener(entry)
	}
	set.Listeners = set.listeners(f.At("listeners"), written, (*Listener).read)
	// Which family has a port depends on the Gateway and on the other ListenerSets.
	markConflicts(set.Listeners, func(a, b Listener) bool { return a.Family() == b.Family() })
	return set
}

// ChildKey finds the routes or the ListenerSets that name a parent.
func ChildKey(parent gatewaystate.Object) configstore.Key {
	return configstore.Key{Index: "child of " + parent.Kind, Namespace: parent.Namespace, Name: parent.Name}
}

// ListenerKey finds the ListenerSets of a Gateway that have a listener of a family on a port, with
// a hostname or, if that is empty, with any.
func ListenerKey(gateway gatewaystate.Object, port uint16, family gatewayv1.ProtocolType, hostname string) configstore.Key {
	return configstore.Key{Index: fmt.Sprintf("listener %d %s %s", port, family, hostname), Namespace: gateway.Namespace, Name: gateway.Name}
}

func listenerSetKeys(o *ListenerSetObject) []configstore.Key {
	parent := o.Spec.Gateway
	keys := append(nameKeys(o), ChildKey(parent))
	for _, l := range o.Spec.Listeners {
		if l.Fault == nil {
			keys = append(keys, ListenerKey(parent, l.Port, l.Family(), ""), ListenerKey(parent, l.Port, l.Family(), l.Hostname))
		}
	}
	return keys
}
