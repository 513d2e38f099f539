package merger

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
)

// namespaceSettings are all that the merge needs of a Namespace, so that a change of its other
// labels reaches nothing.
type namespaceSettings struct {
	known, selected bool
	distribution    registry.Distribution
	waypoint        registry.Waypoint
}

func (r *Registry) settingsOf(name string, namespace *registry.Namespace) namespaceSettings {
	if namespace == nil {
		return namespaceSettings{}
	}
	return namespaceSettings{
		known: true, selected: r.options.Selects == nil || r.options.Selects(namespace.Labels),
		distribution: namespace.Distribution, waypoint: namespace.Labels.Waypoint(name),
	}
}

// Selected reports whether an object's namespace is within the mesh's discovery selectors.
func (r *Registry) Selected(c *incr.Ctx, ref registry.Ref) bool {
	return r.options.Selects == nil || ref.Namespace == "" ||
		r.selected.Get(c, place{source: ref.Source, name: ref.Namespace})
}

func (r *Registry) matchSelectors(c *incr.Ctx, at place) bool {
	if namespace := r.namespace(c, at); namespace.known {
		return namespace.selected
	}
	return r.options.Selects(registry.Labels{"kubernetes.io/metadata.name": at.name})
}

// NamespaceLabels returns those of an object's namespace. The caller must not modify them.
func (r *Registry) NamespaceLabels(c *incr.Ctx, ref registry.Ref) registry.Labels {
	for _, source := range []string{ref.Source, r.options.LocalCluster} {
		if namespace := r.namespaceObjects.Get(c, place{source: source, name: ref.Namespace}); namespace != nil {
			return namespace.Labels
		}
	}
	return registry.Labels{"kubernetes.io/metadata.name": ref.Namespace}
}

// ServiceHostname returns the hostname of a Kubernetes Service.
func (r *Registry) ServiceHostname(name, namespace string) string {
	return name + "." + namespace + ".svc." + r.options.Domain
}

// namespace finds a source's namespace. A folder that does not define one uses the local cluster's.
func (r *Registry) namespace(c *incr.Ctx, at place) namespaceSettings {
	if namespace := r.namespaces.Get(c, at); namespace.known {
		return namespace
	}
	return r.namespaces.Get(c, place{source: r.options.LocalCluster, name: at.name})
}

// Domain returns the cluster's DNS domain, such as "cluster.local".
func (r *Registry) Domain() string { return r.options.Domain }

// NamespaceWaypoint returns the choice of an object's namespace.
func (r *Registry) NamespaceWaypoint(c *incr.Ctx, ref registry.Ref) registry.Waypoint {
	return r.namespace(c, place{source: ref.Source, name: ref.Namespace}).waypoint
}
