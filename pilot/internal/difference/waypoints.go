package difference

import (
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint/review"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/registry"
)

// boundObjects finds the services and workloads whose binding to a waypoint is of some sort.
func boundObjects(touched func(*Mesh, waypoint.Binding) bool) finder {
	return func(m *Mesh) (places []Place) {
		for _, service := range review.Services(m.Ctx, m.Store) {
			if b := waypoint.ForService(m.Ctx, m.Store, service); b.Exists() && touched(m, b) {
				places = append(places, Place{service.Owner.Ref, service.Hostname})
			}
		}
		for _, w := range review.Workloads(m.Ctx, m.Store) {
			if touched(m, waypoint.ForWorkload(m.Ctx, m.Store, w)) {
				places = append(places, Place{Object: w.Ref})
			}
		}
		return places
	}
}

func anyBinding(*Mesh, waypoint.Binding) bool { return true }

func faultyBinding(m *Mesh, b waypoint.Binding) bool {
	return b.WithReadiness(m.Ctx, m.Store).Fault != ""
}

func targetsUnboundService[S any](m *Mesh, o *configstore.Object[S]) bool {
	return slices.ContainsFunc(o.Attachment().Targets, func(t configstore.Target) bool {
		return waypoint.IsService(t) && !waypoint.Guards(m.Ctx, m.Store, o.Namespace, t)
	})
}

func isWaypoint(_ *Mesh, o *gatewayapi.GatewayObject) bool { return o.Spec.IsWaypoint() }

func routesAnothersWaypoint(m *Mesh, o *gatewayapi.RouteObject) bool {
	return slices.ContainsFunc(o.Spec.Parents, func(parent gatewayapi.ParentRef) bool {
		return parent.Kind == registry.KindService && parent.Namespace != o.Namespace &&
			waypoint.Guards(m.Ctx, m.Store, parent.Namespace, configstore.Target{Kind: parent.Kind, Name: parent.Name})
	})
}

// tunnelled finds one workload for each namespace that has any which sidecars reach only by HBONE.
func tunnelled(m *Mesh) (places []Place) {
	first := map[string]registry.Ref{}
	for _, w := range m.Registry.Workloads(m.Ctx).All() {
		if ref, found := first[w.Ref.Namespace]; (w.Ambient || mtls.TunnelOnly(w.Labels)) && (!found || w.Ref.Compare(ref) < 0) && m.Registry.Selected(m.Ctx, w.Ref) {
			first[w.Ref.Namespace] = w.Ref
		}
	}
	for _, ref := range first {
		places = append(places, Place{Object: ref})
	}
	return places
}
