// Package inject adds the sidecar to a pod, or makes a gateway of it.
//
// The result is a JSON patch that touches only what it must, so fields of a Kubernetes newer than
// this program survive. It depends on nothing but the pod and the settings, and a pod that has been
// through it needs no patch.
package inject

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/proxysettings"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

// Settings are the same for every pod, except where its annotations say otherwise.
type Settings struct {
	AgentImage    string // Fairway's own
	EnvoyImage    string
	PullPolicy    corev1.PullPolicy
	PullSecrets   []string
	Resources     corev1.ResourceRequirements
	DNSCapture    bool
	Lazy          bool
	DiscoveryAddr string
	Revision      string // empty for none
	RootConfigMap string
	Domain        string
	Cluster       string // empty for the control plane's own
	Proxy         proxysettings.Levels

	NoPrometheusMerge bool // unless a pod asks for it
}

// A Result is what to do with one pod.
type Result struct {
	Patch    Patch    // empty if the pod stays as it is
	Warnings []string // what the pod asks for and does not get
}

// A pod is a Pod or the template of one.
type pod struct {
	Metadata *metav1.ObjectMeta `json:"metadata"`
	Spec     corev1.PodSpec     `json:"spec"`
}

// An injection is the work on one pod.
type injection struct {
	Settings
	Result
	options
	meta metav1.ObjectMeta
	spec corev1.PodSpec
	errs []error

	added  bool // the proxy is of this injection
	merged bool // Prometheus is to scrape the agent
}

// Pod injects a Pod or a pod template, given as JSON. Whether its namespace asks for sidecars is
// the caller's to decide. An error names everything that the pod's author must mend.
func (s Settings) Pod(object []byte) (Result, error) {
	var p pod
	if err := kjson.UnmarshalCaseSensitivePreserveInts(object, &p); err != nil {
		return Result{}, fmt.Errorf("read the pod: %w", err)
	}
	if len(p.Spec.Containers) == 0 {
		return Result{}, errors.New("the pod has no spec.containers")
	}
	in := &injection{Settings: s, spec: p.Spec}
	in.Resources = *s.Resources.DeepCopy()
	if p.Metadata == nil {
		in.Patch.add("/metadata", struct{}{})
	} else {
		in.meta = *p.Metadata
	}
	in.gateway = in.meta.Annotations[capture.TemplatesAnnotation] == gatewayTemplate
	if !in.wanted() {
		return Result{Warnings: in.Warnings}, nil
	}
	if proxy, injected := in.injectedProxy(); injected {
		// A copy of an injected pod, such as kubectl debug makes, has lost the marks.
		in.proxyless = slices.Contains(proxy.Env, disableEnvoy)
		in.gateway = in.gateway || slices.Contains(proxy.Args, routerFlag)
	} else {
		in.readOptions()
		in.mergeMetrics()
		in.addProxy()
	}
	in.mark()
	if len(in.errs) > 0 {
		return Result{}, errors.Join(in.errs...)
	}
	return in.Result, nil
}

func (in *injection) wanted() bool {
	switch {
	case capture.OptsOutOfSidecar(in.meta.Labels, in.meta.Annotations):
		return false
	case in.spec.HostNetwork && !in.gateway:
		in.warn("no sidecar: the pod uses the host's network, whose traffic must not be redirected")
		return false
	case in.spec.OS != nil && in.spec.OS.Name != corev1.Linux:
		in.warn("no sidecar: it runs only on Linux")
		return false
	}
	return true
}

// injectedProxy finds a sidecar that is complete, be it Fairway's or Istio's. The annotation alone
// proves nothing, as it may have been copied from another pod.
func (in *injection) injectedProxy() (corev1.Container, bool) {
	_, marked := in.meta.Annotations[capture.StatusAnnotation]
	for _, c := range in.containers() {
		if c.Name == capture.ProxyContainer && len(c.Args) > 0 && (marked || c.Args[0] == agentCommand) {
			return c.Container, true
		}
	}
	return corev1.Container{}, false
}

func (in *injection) addProxy() {
	in.added = true
	if in.gateway {
		in.addGateway()
	} else {
		in.addSidecar()
	}
	extend(&in.Patch, "/spec/volumes", len(in.spec.Volumes), in.volumes())

	var secrets []corev1.LocalObjectReference
	for _, name := range in.PullSecrets {
		if secret := (corev1.LocalObjectReference{Name: name}); !slices.Contains(in.spec.ImagePullSecrets, secret) {
			secrets = append(secrets, secret)
		}
	}
	extend(&in.Patch, "/spec/imagePullSecrets", len(in.spec.ImagePullSecrets), secrets)
}

func (in *injection) addSidecar() {
	probes := in.rewriteProbes()
	if in.proxyless {
		in.shareBootstrap()
	} else {
		in.checkCapture()
	}
	remaining := len(in.spec.InitContainers)
	if in.override != nil {
		in.Patch.remove(in.override.path)
		if in.override.init {
			remaining--
		}
	}
	// They go first, so that the pod's own init containers have the mesh too.
	prepend(&in.Patch, "/spec/initContainers", remaining, in.sidecarContainers(probes))
}

// defaultContainer keeps kubectl exec and logs from listing the sidecar's containers each time.
const defaultContainer = "kubectl.kubernetes.io/default-container"

func isApplication(c corev1.Container) bool { return c.Name != capture.ProxyContainer }

// mark tells the CNI plugin whether to capture the pod, and its clients whether to use mutual TLS.
func (in *injection) mark() {
	annotations := map[string]string{capture.StatusAnnotation: `{"initContainers":["` + capture.ProxyContainer + `"]}`}
	if in.gateway {
		annotations[capture.StatusAnnotation] = `{"containers":["` + capture.ProxyContainer + `"]}`
	} else if own := slices.IndexFunc(in.spec.Containers, isApplication); own >= 0 {
		annotations[defaultContainer] = in.spec.Containers[own].Name
	}
	maps.Copy(annotations, in.meta.Annotations)
	if in.gateway {
		annotations[capture.InterceptionMode] = "NONE"
	}
	if in.added && in.Revision != "" {
		annotations[revision.Label] = in.Revision // as Istio does: the label may name a tag, or be the namespace's
	}
	if in.merged {
		pointAtAgent(annotations)
	}
	if !maps.Equal(annotations, in.meta.Annotations) {
		in.Patch.add("/metadata/annotations", annotations)
	}
	// Whether a gRPC server takes TLS is up to its code, and whether a gateway does to its servers.
	if in.proxyless || in.gateway {
		return
	}
	labels := map[string]string{capture.TLSModeLabel: capture.TLSModeIstio}
	// A proxy that was there already may be too old for HBONE.
	if mode, set := in.meta.Labels[capture.TLSModeLabel]; in.added && (!set || mode == capture.TLSModeIstio) {
		labels[capture.TunnelLabel] = capture.TunnelHTTP
	}
	maps.Copy(labels, in.meta.Labels)
	if !maps.Equal(labels, in.meta.Labels) {
		in.Patch.add("/metadata/labels", labels)
	}
}

// A container is one of the pod's own, with its place.
type container struct {
	corev1.Container
	path string
	init bool
}

func (in *injection) containers() []container {
	var all []container
	for i, c := range in.spec.InitContainers {
		all = append(all, container{c, "/spec/initContainers/" + strconv.Itoa(i), true})
	}
	for i, c := range in.spec.Containers {
		all = append(all, container{c, "/spec/containers/" + strconv.Itoa(i), false})
	}
	return all
}

// applications returns the containers but for the one that only adjusts the sidecar.
func (in *injection) applications() []container {
	return slices.DeleteFunc(in.containers(), func(c container) bool { return c.Name == capture.ProxyContainer })
}

func (in *injection) warn(format string, args ...any) {
	in.Warnings = append(in.Warnings, fmt.Sprintf(format, args...))
}
