package configstore

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/incr/selector"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

func (o *Object[S]) meshSelectorKeys() []selector.Key {
	if o == nil {
		return nil
	}
	path := selector.PathOf(o.kind.MeshSelector(o.Spec))
	if path == "" {
		return nil // every pod would depend on it
	}
	return []selector.Key{{Namespace: aggregate.AllNamespaces, Path: path}}
}

// MeshSelectors returns, in a fixed order, each [Kind.MeshSelector] that the labels meet, but for the empty
// one. Objects outside the discovery selectors count too. An edit that keeps the selector wakes no caller.
func MeshSelectors[S any](c *incr.Ctx, s *Store, labels registry.Labels) (paths []selector.Path) {
	for path := range indexOf[S](s).meshSelectors.Matching(c, aggregate.AllNamespaces, labels) {
		paths = append(paths, path)
	}
	return paths
}
