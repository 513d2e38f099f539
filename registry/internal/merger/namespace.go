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
	return r.options.Selects(r.NamespaceLabels(c, registry.Ref{Source: at.source, Namespace: at.name}))
}

// NamespaceLabels returns those of an object's namespace. The caller must not modify them.
func (r *Registry) NamespaceLabels(c *incr.Ctx, ref registry.Ref) registry.Labels {
	if namespace := r.namespace(c, place{source: ref.Source, name: ref.Namespace}); namespace != nil {
		return namespace.Labels
	}
	return registry.Labels{"kubernetes.io/metadata.name": ref.Namespace}
}

// ServiceHostname returns the hostname of a Kubernetes Service.
func (r *Registry) ServiceHostname(name, namespace string) string { return r.hostnameOf(name, namespace) }

// namespace finds a source's namespace. A folder that does not define one uses the local cluster's.
func (r *Registry) namespace(c *incr.Ctx, at place) *registry.Namespace {
	if namespace := r.namespaces.Get(c, at); namespace != nil {
		return namespace
	}
	return r.namespaces.Get(c, place{source: r.options.LocalCluster, name: at.name})
}
