package convert

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/registry"
)

var proxyAnnotationNames = []string{
	capture.InjectKey, capture.TemplatesAnnotation, capture.ProxyConfigAnnotation, capture.InterceptionMode, capture.BypassInboundCapture,
	capture.IncludeInboundPorts, capture.ExcludeInboundPorts, capture.IncludeOutboundPorts, capture.ExcludeOutboundPorts,
	capture.IncludeOutboundIPRanges, capture.ExcludeOutboundIPRanges, capture.ExcludeInterfaces,
}

// proxyAnnotations returns nil for a pod that has none, as most do.
func proxyAnnotations(all map[string]string) (kept registry.Labels) {
	for _, name := range proxyAnnotationNames {
		if value, set := all[name]; set {
			if kept == nil {
				kept = registry.Labels{}
			}
			kept[name] = value
		}
	}
	return kept
}

func hasProxy(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Containers, isProxy) || slices.ContainsFunc(spec.InitContainers, isProxy)
}

func isProxy(c corev1.Container) bool { return c.Name == capture.ProxyContainer }

// hasProxyUser leaves out the init containers, which often take that user so as to run before the proxy does.
func hasProxyUser(spec *corev1.PodSpec) bool {
	shared := cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
	return slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool {
		own := cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
		user, group := cmp.Or(own.RunAsUser, shared.RunAsUser), cmp.Or(own.RunAsGroup, shared.RunAsGroup)
		return !isProxy(c) && (user != nil && *user == capture.ProxyUID || group != nil && *group == capture.ProxyGID)
	})
}
