package gatewayapi

import (
	"fmt"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// A grant is what a ReferenceGrant says about references from this API to core objects.
type grant struct {
	from, to []gatewaystate.Object // the first have no names, and the others none if they stand for all
	Review
}

func newGrant(f validate.Field, spec *gatewayv1.ReferenceGrantSpec) *grant {
	g := &grant{}
	items(f.At("from"), len(spec.From), 16)
	items(f.At("to"), len(spec.To), 16)
	for i, from := range spec.From {
		at := f.At("from").Item(i)
		at.At("namespace").DNSLabel(string(from.Namespace))
		kind := required(at.At("kind"), from.Kind, "name the kind that may refer, such as HTTPRoute")
		if from.Group == Group {
			g.from = append(g.from, gatewaystate.Object{Kind: kind, Namespace: string(from.Namespace)})
		}
	}
	for i, to := range spec.To {
		at := f.At("to").Item(i)
		kind := required(at.At("kind"), to.Kind, "name the kind that may be referred to, such as Service")
		if to.Name != nil {
			required(at.At("name"), *to.Name, "name one object, or leave the field out to mean all")
		}
		if isCore(string(to.Group)) {
			g.to = append(g.to, gatewaystate.Object{Kind: kind, Namespace: f.Meta.Namespace, Name: valueOr(to.Name, "")})
		}
	}
	return g
}

// checkGrant reports on every grant, since none belongs to one controller.
func checkGrant(check *configstore.Checker, o *configstore.Object[*grant]) {
	o.Spec.ReportWithheld(check)
}

func grantKey(from, to gatewaystate.Object) configstore.Key {
	return configstore.Key{Index: from.Kind + " of " + from.Namespace + " to " + to.Kind, Namespace: to.Namespace, Name: to.Name}
}

func grantKeys(o *configstore.Object[*grant]) (keys []configstore.Key) {
	if o.Spec.Fault != nil {
		return nil
	}
	for _, from := range o.Spec.from {
		for _, to := range o.Spec.to {
			keys = append(keys, grantKey(from, to))
		}
	}
	return keys
}

// refusal returns the fault of a field that refers to a core object without permission, or nil.
func refusal(c *incr.Ctx, s *configstore.Store, from, to gatewaystate.Object, field string) *Fault {
	all := gatewaystate.Object{Kind: to.Kind, Namespace: to.Namespace}
	if from.Namespace == to.Namespace || granted.Get(c, s, grantKey(from, all)) || granted.Get(c, s, grantKey(from, to)) {
		return nil
	}
	return NewFault(gatewayv1.RouteReasonRefNotPermitted, field, to.String(), "no ReferenceGrant permits this reference to another namespace",
		fmt.Sprintf("add one in %s, from %s in %s to %s", to.Namespace, from.Kind, from.Namespace, to.Kind))
}

var granted = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, key configstore.Key) bool {
	return len(configstore.ByKey[*grant](c, s, key)) > 0
}, incr.Same)
