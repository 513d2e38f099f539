// Package status derives the status of the Gateway API's objects. The same faults are reported as
// problems, since an object in a file has no status to show them.
package status

import (
	"reflect"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// Checks report the faults of the objects that Fairway answers for.
var Checks = gatewayapi.Checks{
	Class: checkWith(evaluateClass), Gateway: checkWith(evaluateGateway), ListenerSet: checkWith(evaluateListenerSet),
	Route: checkWith(evaluateRoute), Policy: checkWith(evaluatePolicy),
}

// Desired returns what should hold for the cluster's objects, by their names. A route or a policy is
// always among them, so that stale entries of its status can be removed. Others are if they are Fairway's.
func Desired(c *incr.Ctx, s *configstore.Store) pmap.Map[*gatewaystate.Desired] {
	return all.Get(c, s, struct{}{})
}

type desiredSpec[I comparable] = incr.FoldSpec[struct{}, I, *gatewaystate.Desired, pmap.Map[*gatewaystate.Desired]]

var (
	classes      = foldWith(evaluateClass)
	gateways     = foldWith(evaluateGateway)
	listenerSets = foldWith(evaluateListenerSet)
	routes       = foldWith(evaluateRoute)
	policies     = foldWith(evaluatePolicy)

	all = configstore.NewFold(func(s *configstore.Store) desiredSpec[*gatewaystate.Desired] {
		return desiredSpec[*gatewaystate.Desired]{
			Items: func(c *incr.Ctx, key struct{}) []pmap.Map[*gatewaystate.Desired] {
				return []pmap.Map[*gatewaystate.Desired]{
					classes.Get(c, s, key), gateways.Get(c, s, key), listenerSets.Get(c, s, key), routes.Get(c, s, key), policies.Get(c, s, key),
				}
			},
			Map:     func(_ *incr.Ctx, _ struct{}, _ string, d *gatewaystate.Desired) *gatewaystate.Desired { return d },
			Equal:   incr.Same[*gatewaystate.Desired],
			Reducer: byObject,
		}
	})
)

// An evaluator fills in the verdict on an object, and reports whether Fairway writes the object's status.
type evaluator[S any] func(*verdict, *configstore.Object[S]) bool

func foldWith[S any](evaluate evaluator[S]) *configstore.Fold[struct{}, *configstore.Object[S], *gatewaystate.Desired, pmap.Map[*gatewaystate.Desired]] {
	return configstore.NewFold(func(s *configstore.Store) desiredSpec[*configstore.Object[S]] {
		return desiredSpec[*configstore.Object[S]]{
			Items: func(c *incr.Ctx, _ struct{}) []pmap.Map[*configstore.Object[S]] {
				return []pmap.Map[*configstore.Object[S]]{configstore.All[S](c, s)}
			},
			Map: func(c *incr.Ctx, _ struct{}, _ string, o *configstore.Object[S]) *gatewaystate.Desired {
				desired := &gatewaystate.Desired{Object: gatewayapi.ObjectOf(o.Ref), Generation: o.Generation}
				if gatewayapi.InFile(o.Ref) || !s.Registry.Selected(c, o.Ref) || !evaluate(&verdict{Desired: desired, c: c, s: s}, o) {
					return nil
				}
				return desired
			},
			Equal:   func(a, b *gatewaystate.Desired) bool { return reflect.DeepEqual(a, b) },
			Reducer: byObject,
		}
	})
}

func byObject(struct{}) func([]incr.Delta[*gatewaystate.Desired]) pmap.Map[*gatewaystate.Desired] {
	var desired pmap.Editor[*gatewaystate.Desired]
	return func(deltas []incr.Delta[*gatewaystate.Desired]) pmap.Map[*gatewaystate.Desired] {
		for _, d := range deltas {
			if d.New == nil {
				desired.Delete(d.Old.Object.String())
			} else {
				desired.Set(d.New.Object.String(), d.New)
			}
		}
		return desired.Map()
	}
}

func checkWith[S any](evaluate evaluator[S]) func(*configstore.Checker, *configstore.Object[S]) {
	return func(check *configstore.Checker, o *configstore.Object[S]) {
		evaluate(&verdict{Desired: new(gatewaystate.Desired), c: check.Ctx, s: check.Store, check: check}, o)
	}
}
