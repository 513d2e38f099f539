// Package member decides whether a pod's traffic is captured, and how. The plugin and the node agent
// both ask it, so that they cannot disagree.
package member

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/internal/capture"
)

// A Mode is a way of being in the mesh.
type Mode string

// The modes.
const (
	Outside Mode = "outside"
	Sidecar Mode = "sidecar"
	Ambient Mode = "ambient"
)

// A Scope says which pods an installation captures.
type Scope struct {
	// Namespace is where Fairway runs.
	Namespace         string   `json:"namespace"`
	ExcludeNamespaces []string `json:"excludeNamespaces,omitempty"`
	Ambient           bool     `json:"ambient"`
	// IstioCNI is what to leave to Istio's plugin. It follows the node's chain.
	IstioCNI IstioCNI `json:"istioCNI,omitempty"`
}

// IstioCNI says which pods Istio's own plugin captures on a node.
type IstioCNI string

// The ways in which it runs.
const (
	IstioCNIAbsent   IstioCNI = ""
	IstioCNISidecars IstioCNI = "sidecars" // those that istiod injected
	IstioCNIAmbient  IstioCNI = "ambient"  // those, and every ambient pod
)

// Exempt reports whether a pod stays outside whatever its spec says. That takes no question to
// anyone, so the pods that the mesh needs can start while the mesh is down.
func (s Scope) Exempt(namespace, name string) bool {
	own := namespace == s.Namespace && (strings.HasPrefix(name, "fairway-") || strings.HasPrefix(name, "ztunnel-"))
	return own || slices.Contains(s.ExcludeNamespaces, namespace)
}

// Mode returns a pod's mode. It asks for the labels of the pod's namespace only if they decide.
func (s Scope) Mode(pod *Pod, namespaceLabels func() (map[string]string, error)) (Mode, error) {
	_, static := pod.Annotations[mirrorAnnotation] // has no service account, and so no identity
	if static || pod.Spec.HostNetwork || s.Exempt(pod.Namespace, pod.Name) {
		return Outside, nil
	}
	// The annotation alone may have been copied from another pod, and must not keep this one from ambient.
	if _, injected := pod.Annotations[capture.StatusAnnotation]; injected && pod.container(capture.ProxyContainer) != nil {
		if needsSidecarRules(pod) && (s.IstioCNI == IstioCNIAbsent || !pod.InjectedByIstiod()) {
			return Sidecar, nil
		}
		return Outside, nil
	}
	if !s.Ambient || s.IstioCNI == IstioCNIAmbient {
		return Outside, nil
	}
	label := pod.Labels[capture.DataplaneModeLabel]
	if label != capture.DataplaneAmbient && label != capture.DataplaneNone {
		labels, err := namespaceLabels()
		if err != nil {
			return "", err
		}
		label = labels[capture.DataplaneModeLabel]
	}
	if label == capture.DataplaneAmbient {
		return Ambient, nil
	}
	return Outside, nil
}

// needsSidecarRules rules out injected pods that bring their own rules or want none.
func needsSidecarRules(pod *Pod) bool {
	proxy := pod.container(capture.ProxyContainer)
	if pod.container(capture.InitContainer) != nil || capture.OptsOutOfSidecar(pod.Labels, pod.Annotations) {
		return false
	}
	gateway := len(proxy.Args) > 1 && proxy.Args[0] == "proxy" && proxy.Args[1] == "router"
	return !gateway && !isTrue(proxy.variable(capture.DisableEnvoyEnv)) && pod.Annotations[capture.InterceptionMode] != "NONE"
}

// SidecarPlan returns what to redirect in a pod whose mode is [Sidecar].
func SidecarPlan(pod *Pod) (capture.SidecarPlan, error) {
	plan, err := capture.ParseSidecar(pod.Annotations)
	if err != nil {
		return plan, err
	}
	proxy := pod.container(capture.ProxyContainer)
	plan.UID = cmp.Or(proxy.SecurityContext.RunAsUser, plan.UID)
	plan.GID = cmp.Or(proxy.SecurityContext.RunAsGroup, plan.GID)
	plan.DNS = isTrue(proxy.variable(capture.DNSCaptureEnv))
	return plan, nil
}

func isTrue(value string) bool {
	parsed, _ := strconv.ParseBool(value)
	return parsed
}
