package attachment

import (
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

var listenerSets = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, name gatewaystate.Object) *Parent {
	set := gatewayapi.Named[*gatewayapi.ListenerSet](c, s, name.Namespace, name.Name)
	if set == nil {
		return nil
	}
	host := gateways.Get(c, s, set.Spec.Gateway)
	if host == nil {
		return nil
	}
	p := &Parent{Ref: set.Ref, Gateway: host.Gateway, Controller: host.Controller}
	gateway := gatewayNamed(c, s, host.Gateway)
	p.Fault = refusal(c, s, gateway, set)
	if p.Fault == nil && host.Fault != nil {
		p.Fault = gatewayapi.NewFault(gatewayv1.ListenerSetReasonParentNotAccepted, "spec.parentRef", host.Gateway.String(), "is not accepted", "mend the Gateway")
	}
	if p.Fault != nil {
		return p
	}
	for _, l := range set.Spec.Listeners {
		if l.Fault == nil {
			l.Fault = conflict(c, s, gateway, set, l)
		}
		p.Listeners = append(p.Listeners, resolve(c, s, gateway, name, l))
	}
	return p
}, sameParent)

func gatewayNamed(c *incr.Ctx, s *configstore.Store, name gatewaystate.Object) *gatewayapi.GatewayObject {
	return gatewayapi.Named[*gatewayapi.Gateway](c, s, name.Namespace, name.Name)
}

// refusal returns why a Gateway takes none of a ListenerSet's listeners, or nil.
func refusal(c *incr.Ctx, s *configstore.Store, gateway *gatewayapi.GatewayObject, set *gatewayapi.ListenerSetObject) *gatewayapi.Fault {
	if !gateway.Spec.ListenerSets.Admit(c, s, gateway.Namespace, set.Ref) {
		return gatewayapi.NewFault(gatewayv1.ListenerSetReasonNotAllowed, "spec.parentRef", set.Spec.Gateway.String(),
			"allows no ListenerSet from namespace "+set.Namespace, "admit the namespace in the Gateway's spec.allowedListeners")
	}
	return set.Spec.Fault
}

// conflict returns the fault of a listener that loses its port or its hostname. The Gateway's
// listeners come first, and then the ListenerSets', by age and in the order written.
func conflict(c *incr.Ctx, s *configstore.Store, gateway *gatewayapi.GatewayObject, set *gatewayapi.ListenerSetObject, l gatewayapi.Listener) *gatewayapi.Fault {
	name := set.Spec.Gateway
	for _, own := range gateway.Spec.Listeners {
		if fault := l.ConflictWith(own, name.String()); fault != nil {
			return fault
		}
	}
	onPort := func(other gatewayapi.Listener) bool { return other.Port == l.Port && other.Fault == nil }
	// Nearly always a port has one family. Then a listener depends on no other ListenerSet than those of its hostname.
	mixedFamilies := !slices.ContainsFunc(gateway.Spec.Listeners, onPort) && slices.ContainsFunc(gatewayapi.Families, func(family gatewayv1.ProtocolType) bool {
		return family != l.Family() && configstore.Group[*gatewayapi.ListenerSet](c, s, gatewayapi.ListenerKey(name, l.Port, family, "")).Len() > 0
	})
	if mixedFamilies {
		first := firstOnPort.Get(c, s, portKey{name, l.Port})
		if other := first.Spec.Listeners[slices.IndexFunc(first.Spec.Listeners, onPort)]; other.Family() != l.Family() {
			return l.ConflictWith(other, gatewayapi.ObjectOf(first.Ref).String())
		}
	}
	if holder := oldestAdmitted(c, s, gateway, gatewayapi.ListenerKey(name, l.Port, l.Family(), l.Hostname)); holder != set {
		return l.ConflictWith(l, "the older "+gatewayapi.ObjectOf(holder.Ref).String())
	}
	return nil
}

func oldestAdmitted(c *incr.Ctx, s *configstore.Store, gateway *gatewayapi.GatewayObject, key configstore.Key) *gatewayapi.ListenerSetObject {
	for _, set := range configstore.ByKey[*gatewayapi.ListenerSet](c, s, key) {
		if gatewayapi.Named[*gatewayapi.ListenerSet](c, s, set.Namespace, set.Name) == set && refusal(c, s, gateway, set) == nil {
			return set
		}
	}
	return nil
}

type portKey struct {
	gateway gatewaystate.Object
	port    uint16
}

var firstOnPort = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, key portKey) (first *gatewayapi.ListenerSetObject) {
	gateway := gatewayNamed(c, s, key.gateway)
	if gateway == nil {
		return nil
	}
	for _, family := range gatewayapi.Families {
		set := oldestAdmitted(c, s, gateway, gatewayapi.ListenerKey(key.gateway, key.port, family, ""))
		if set != nil && (first == nil || set.CompareAge(first) < 0) {
			first = set
		}
	}
	return first
}, incr.Same)

// ListenerSetsOf returns those that a Gateway admits, by namespace and name. Their listeners do not conflict.
func ListenerSetsOf(c *incr.Ctx, s *configstore.Store, gateway gatewaystate.Object) []*Parent {
	var sets []*Parent
	for _, admitted := range admittedSets.Get(c, s, gateway).All() {
		sets = append(sets, admitted...)
	}
	slices.SortFunc(sets, func(a, b *Parent) int { return a.Ref.Compare(b.Ref) })
	return sets
}

type admittedSpec = incr.FoldSpec[gatewaystate.Object, *gatewayapi.ListenerSetObject, []*Parent, pmap.Map[[]*Parent]]

var admittedSets = configstore.NewFold(func(s *configstore.Store) admittedSpec {
	return admittedSpec{
		Items: func(c *incr.Ctx, gateway gatewaystate.Object) []pmap.Map[*gatewayapi.ListenerSetObject] {
			return []pmap.Map[*gatewayapi.ListenerSetObject]{configstore.Group[*gatewayapi.ListenerSet](c, s, gatewayapi.ChildKey(gateway))}
		},
		Map: func(c *incr.Ctx, _ gatewaystate.Object, _ string, set *gatewayapi.ListenerSetObject) []*Parent {
			if p := listenerSets.Get(c, s, gatewayapi.ObjectOf(set.Ref)); p != nil && p.Ref == set.Ref && p.Fault == nil {
				return []*Parent{p}
			}
			return nil
		},
		Equal:   slices.Equal[[]*Parent],
		Reducer: incr.Collect[gatewaystate.Object, *Parent],
	}
})
