package discovery

import (
	"k8s.io/client-go/dynamic"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/controller/servicestatus"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/registry"
)

// newServiceStatus returns the controller that tells each service what has become of its waypoint.
func (s *server) newServiceStatus(client dynamic.Interface) *servicestatus.Controller {
	follow := func(changed func(servicestatus.Wanted)) (stop func()) {
		return mesh.Follow(s.mesh, func(c *incr.Ctx, state *mesh.State) servicestatus.Wanted {
			return servicestatus.Wanted{Statuses: waypoint.Statuses(c, state.Store), HasWaypoint: waypoint.Any(c, state.Store), Owners: state.Owners(c)}
		}, changed)
	}
	selected := func(ref registry.Ref) (within bool) {
		s.mesh.Read(func(c *incr.Ctx, state *mesh.State) { within = state.Registry.Selected(c, ref) })
		return within
	}
	return servicestatus.New(servicestatus.Config{Client: client, Cluster: s.ClusterID, Follow: follow, Selected: selected, Logger: s.log, Registerer: s.metrics})
}
