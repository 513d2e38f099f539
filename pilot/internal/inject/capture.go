package inject

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/preflight"
)

// checkCapture refuses now what would leave the pod stuck on its node, and warns of containers that
// the redirection would mistake for the sidecar.
func (in *injection) checkCapture() {
	plan, err := capture.ParseSidecar(in.meta.Annotations)
	const needed = "the check that the pod is captured needs it"
	switch {
	case err != nil:
		in.errs = append(in.errs, err)
	case slices.Contains(plan.ExcludedInterfaces, "lo"):
		in.errs = append(in.errs, &capture.AnnotationError{Annotation: capture.ExcludeInterfaces, Value: "lo", Reason: needed})
	case slices.Contains(plan.Outbound.ExcludedPorts, preflight.UnusedPort):
		in.errs = append(in.errs, &capture.AnnotationError{Annotation: capture.ExcludeOutboundPorts, Value: fmt.Sprint(preflight.UnusedPort), Reason: needed})
	}

	shared := cmp.Or(in.spec.SecurityContext, &corev1.PodSecurityContext{})
	for _, c := range in.applications() {
		own := cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
		user, group := cmp.Or(own.RunAsUser, shared.RunAsUser), cmp.Or(own.RunAsGroup, shared.RunAsGroup)
		if user != nil && *user == capture.ProxyUID || group != nil && *group == capture.ProxyGID {
			in.warn("container %s has the sidecar's user or group, %d, so its outbound traffic bypasses the mesh", c.Name, capture.ProxyUID)
		}
	}
}
