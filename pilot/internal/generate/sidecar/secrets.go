package sidecar

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/secret"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

// secretsOf returns the secrets of the DestinationRules that select a sidecar. Its clusters are
// shared, so they name a secret even if it cannot have it. Envoy then refuses their connections.
func (g *Generator) secretsOf(c *incr.Ctx, p *view.Proxy, v *view.View) (set xds.Set) {
	if !p.Verified {
		return set
	}
	for _, ref := range destinationrule.SidecarSecrets(c, g.Store, p.Namespace, v.Rules.Labels) {
		list, _ := g.Secrets(c, g.HolderOf(p), []secret.Ref{ref})
		set = set.With(list...)
	}
	return set
}
