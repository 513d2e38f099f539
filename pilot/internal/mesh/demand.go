package mesh

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// Demand returns the credentials and reviews that the mesh reads.
func (m *Mesh) Demand() (demand gatewaystate.Demand) {
	m.Read(func(_ *incr.Ctx, s *State) { demand = s.Gateways.Demand() })
	return demand
}
