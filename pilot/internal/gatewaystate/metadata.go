package gatewaystate

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
)

// notPassedOn begin the labels and annotations that describe the Gateway itself, tell other tools
// that they own an object, or would loosen a pod's confinement.
var notPassedOn = []string{
	"kubectl.kubernetes.io/", "deployment.kubernetes.io/", "meta.helm.sh/", "argocd.argoproj.io/", "applyset.kubernetes.io/",
	"gateway.networking.k8s.io/", "gateway.istio.io/", "inject.istio.io/", capture.StatusAnnotation, capture.InjectKey,
	corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix,
}

// PassedOn returns the labels or annotations that a Gateway's pods get: those written in spec.infrastructure or,
// if it has none, the Gateway's own.
func PassedOn[K, V ~string](written map[K]V, own map[string]string) map[string]string {
	passed := map[string]string{}
	if written == nil {
		maps.Copy(passed, own)
	}
	for key, value := range written {
		passed[string(key)] = string(value)
	}
	maps.DeleteFunc(passed, func(key, _ string) bool {
		return slices.ContainsFunc(notPassedOn, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return passed
}
