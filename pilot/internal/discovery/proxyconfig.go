package discovery

import (
	"sync/atomic"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/proxyconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
)

// followProxyConfig returns a function that gives the latest catalog. It does not take the mesh's lock,
// behind which the creation of pods would queue.
func (s *server) followProxyConfig() func() proxyconfig.Catalog {
	var latest atomic.Pointer[proxyconfig.Catalog]
	latest.Store(new(proxyconfig.Catalog))
	mesh.Follow(s.mesh, func(c *incr.Ctx, state *mesh.State) proxyconfig.Catalog {
		return proxyconfig.CatalogOf(c, state.Store)
	}, func(catalog proxyconfig.Catalog) { latest.Store(&catalog) })
	return func() proxyconfig.Catalog { return *latest.Load() }
}
