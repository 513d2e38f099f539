package discovery

import (
	"context"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/registry"
)

// logProviders logs each of the mesh config's providers whose service proxies cannot reach, once.
func (s *server) logProviders(ctx context.Context) error {
	if !await(ctx, s.mesh.Ready()) {
		return nil
	}
	var logged []registry.Problem
	stop := mesh.Follow(s.mesh, func(c *incr.Ctx, state *mesh.State) []registry.Problem {
		return state.Store.ProviderProblems(c)
	}, func(problems []registry.Problem) {
		for _, problem := range problems {
			if !slices.Contains(logged, problem) {
				s.log.Warn("a provider cannot be reached", "problem", problem.String())
			}
		}
		logged = problems
	})
	defer stop()
	<-ctx.Done()
	return nil
}
