package merger

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
)

// Selected reports whether an object's namespace is within the mesh's discovery selectors.
func (r *Registry) Selected(c *incr.Ctx, ref registry.Ref) bool {
	return r.options.Selects == nil || ref.Namespace == "" ||
		r.selected.Get(c, place{source: ref.Source, name: ref.Namespace})
}

func (r *Registry) matchSelectors(c *incr.Ctx, at place) bool {
	if namespace := r.namespace(c, at); namespace != nil {
		return r.options.Selects(namespace.Labels)
	}
	return r.options.Selects(registry.Labels{"kubernetes.io/metadata.name": at.name})
}

// namespace finds a source's namespace. A folder that does not define one uses the local cluster's.
func (r *Registry) namespace(c *incr.Ctx, at place) *registry.Namespace {
	if namespace := r.namespaces.Get(c, at); namespace != nil {
		return namespace
	}
	return r.namespaces.Get(c, place{source: r.options.LocalCluster, name: at.name})
}
