package status

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/attachment"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// maxAncestors is how many a policy's status can hold.
const maxAncestors = 16

// An ancestor is a Gateway that has a route to a policy's Service. A ServiceEntry is its own.
type ancestor struct {
	gatewaystate.Object
	controller gatewayv1.GatewayController
}

func (a ancestor) compare(b ancestor) int { return cmp.Compare(a.String(), b.String()) }

func (a ancestor) status(conditions []metav1.Condition) gatewayv1.RouteParentStatus {
	group := gatewayv1.Group(gatewayapi.Group)
	if a.Kind == registry.KindServiceEntry {
		group = configstore.NetworkingGroup
	}
	return gatewayv1.RouteParentStatus{ControllerName: a.controller, Conditions: conditions, ParentRef: gatewayv1.ParentReference{
		Group: &group, Kind: new(gatewayv1.Kind(a.Kind)), Namespace: new(gatewayv1.Namespace(a.Namespace)), Name: gatewayv1.ObjectName(a.Name),
	}}
}

func evaluatePolicy(v *verdict, policy *gatewayapi.PolicyObject) bool {
	faults := map[ancestor][]*gatewayapi.Fault{} // of the targets that each leads to, nil for a sound one
	var all []*gatewayapi.Fault
	for _, target := range policy.Spec.Targets {
		fault := v.evaluateTarget(policy, target)
		all = append(all, fault)
		for _, a := range v.ancestorsOf(target) {
			faults[a] = append(faults[a], fault)
		}
	}
	// Reading the CAs has them fetched, so that the first route need not wait for them.
	cas, invalid := gatewayapi.PolicyCAs(v.c, v.s, policy)
	if len(faults) == 0 && !gatewayapi.InFile(policy.Ref) {
		return true
	}
	v.answerFor(policy.Spec.Review)
	v.report(all...)
	references := v.condition(resolvedRefs, cas.Faults...)
	ancestors := slices.SortedFunc(maps.Keys(faults), ancestor.compare)
	for _, a := range ancestors[:min(len(ancestors), maxAncestors)] {
		refusal := faults[a][0]
		if slices.Contains(faults[a], nil) {
			refusal = invalid
		}
		conditions := []metav1.Condition{conditionOf(accepted, refusal), references}
		if refusal == nil {
			conditions = v.appendServed(conditions, append(faults[a], policy.Spec.Ignored)...)
		}
		v.Parents = append(v.Parents, a.status(conditions))
	}
	return true
}

// evaluateTarget returns why a policy does not apply to one of its targets, or nil.
func (v *verdict) evaluateTarget(policy *gatewayapi.PolicyObject, target gatewayapi.Target) *gatewayapi.Fault {
	if winner := gatewayapi.PolicyOf(v.c, v.s, target.Object, target.Section); winner != policy {
		return gatewayapi.NewFault(gatewayv1.PolicyReasonConflicted, target.Field, target.String(),
			"has no effect: the older "+gatewayapi.ObjectOf(winner.Ref).String()+" has the same target", "delete one of the two").As(registry.Warning)
	}
	definition := v.definitionOf(target.Object)
	switch {
	case definition == nil:
		return gatewayapi.NewFault(gatewayv1.PolicyReasonTargetNotFound, target.Field, target.String(),
			"has no effect: there is no such object", "correct the name").As(registry.Warning)
	case definition.Resolution == registry.ResolveAlias:
		return gatewayapi.NewFault(gatewayv1.PolicyReasonInvalid, target.Field, target.String(),
			"cannot apply to an ExternalName Service, so routes to it fail", "target the Service or ServiceEntry of "+definition.AliasFor)
	case target.Section != "" && !slices.ContainsFunc(definition.Ports, func(p registry.Port) bool { return p.Name == target.Section }):
		return gatewayapi.NewFault(gatewayv1.PolicyReasonTargetNotFound, target.Field+".sectionName", target.Section,
			"has no effect: "+target.String()+" has no TCP port of this name", "name one of its ports, or leave the field out")
	}
	return nil
}

func (v *verdict) definitionOf(object gatewaystate.Object) *aggregate.Definition {
	if object.Kind == registry.KindServiceEntry {
		return cmp.Or(v.s.Registry.EntriesNamed(v.c, object.Namespace, object.Name)...)
	}
	for _, definition := range v.s.Registry.Definitions(v.c, v.s.Registry.ServiceHostname(object.Name, object.Namespace)) {
		if definition.Kubernetes() {
			return definition
		}
	}
	return nil
}

func (v *verdict) ancestorsOf(target gatewayapi.Target) []ancestor {
	if target.Kind == registry.KindServiceEntry {
		return []ancestor{{target.Object, gatewaystate.FairwayController}}
	}
	return distinctGateways.Get(v.c, v.s, target.Object)
}

// distinctGateways keeps a new route from changing anything for a policy, unless its Gateway is new.
var distinctGateways = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, service gatewaystate.Object) []ancestor {
	return gatewaysOfService.Get(c, s, service)
}, slices.Equal)

type gatewaysSpec = incr.FoldSpec[gatewaystate.Object, *gatewayapi.RouteObject, []ancestor, []ancestor]

var gatewaysOfService = configstore.NewFold(func(s *configstore.Store) gatewaysSpec {
	return gatewaysSpec{
		Items: func(c *incr.Ctx, service gatewaystate.Object) []pmap.Map[*gatewayapi.RouteObject] {
			return []pmap.Map[*gatewayapi.RouteObject]{
				configstore.Group[*gatewayapi.Route](c, s, gatewayapi.BackendKey(service.Namespace, service.Name)),
				configstore.Group[*gatewayapi.Route](c, s, gatewayapi.BackendKey("", s.Registry.ServiceHostname(service.Name, service.Namespace))),
			}
		},
		Map: func(c *incr.Ctx, _ gatewaystate.Object, _ string, route *gatewayapi.RouteObject) (found []ancestor) {
			for _, ref := range route.Spec.Parents {
				if parent := attachment.ParentOf(c, s, ref.Object); parent != nil && len(parent.AttachAll(c, s, route)) > 0 {
					found = append(found, ancestor{parent.Gateway, parent.Controller})
				}
			}
			return found
		},
		Equal:   slices.Equal[[]ancestor],
		Reducer: countAncestors,
	}
})

func countAncestors(gatewaystate.Object) func([]incr.Delta[[]ancestor]) []ancestor {
	counts := map[ancestor]int{}
	return func(deltas []incr.Delta[[]ancestor]) []ancestor {
		for _, d := range deltas {
			for _, a := range d.New {
				counts[a]++
			}
			for _, a := range d.Old {
				counts[a]--
			}
		}
		maps.DeleteFunc(counts, func(_ ancestor, count int) bool { return count == 0 })
		return slices.SortedFunc(maps.Keys(counts), ancestor.compare)
	}
}
