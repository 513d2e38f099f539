package inject

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/proxysettings"
)

const (
	sidecarPrefix  = "sidecar.istio.io/"
	lazyAnnotation = "sidecar.fairway.io/lazy"
	autoImage      = "auto"
)

// options are what a pod chooses about its own sidecar.
type options struct {
	proxyless      bool
	gateway        bool
	keepProbes     bool
	ownConcurrency bool
	drain          *time.Duration
	annotated      proxysettings.Settings
	args           []string // for the agent
	env            []corev1.EnvVar
	mounts         []corev1.VolumeMount
	ownVolumes     []corev1.Volume
	override       *container
}

func (in *injection) readOptions() {
	for _, name := range slices.Sorted(maps.Keys(in.meta.Annotations)) {
		value := in.meta.Annotations[name]
		if err := in.readAnnotation(name, value); err != nil {
			in.errs = append(in.errs, &capture.AnnotationError{Annotation: name, Value: value, Reason: err.Error()})
		}
	}
	in.applyProxyConfig()
	for _, c := range in.containers() {
		if c.Name == capture.ProxyContainer {
			in.readOverride(c)
		}
	}
	// A request that the pod raised must not trip over a limit that it never chose.
	for name, request := range in.Resources.Requests {
		if limit, set := in.Resources.Limits[name]; set && limit.Cmp(request) < 0 {
			in.Resources.Limits[name] = request
			in.warn("the sidecar's %s limit is raised from %s to its request of %s", name, &limit, &request)
		}
	}
}

func (in *injection) readAnnotation(name, value string) error {
	switch name {
	case capture.TemplatesAnnotation:
		if in.proxyless = value == "grpc-agent"; !in.proxyless && !in.gateway && value != "sidecar" {
			return errWant("sidecar, grpc-agent or gateway")
		}
	case capture.ProxyConfigAnnotation:
		return in.readProxyConfig(value)
	case lazyAnnotation:
		lazy, err := parseBool(value)
		in.Lazy = lazy
		return err
	case sidecarPrefix + "proxyImage":
		in.EnvoyImage = cmp.Or(value, in.EnvoyImage)
	case sidecarPrefix + "proxyCPU":
		return setQuantity(&in.Resources.Requests, corev1.ResourceCPU, value)
	case sidecarPrefix + "proxyMemory":
		return setQuantity(&in.Resources.Requests, corev1.ResourceMemory, value)
	case sidecarPrefix + "proxyCPULimit":
		return setQuantity(&in.Resources.Limits, corev1.ResourceCPU, value)
	case sidecarPrefix + "proxyMemoryLimit":
		return setQuantity(&in.Resources.Limits, corev1.ResourceMemory, value)
	case sidecarPrefix + "logLevel":
		return in.choose("--envoyLogLevel", value, "trace", "debug", "info", "warning", "warn", "error", "critical", "off")
	case sidecarPrefix + "agentLogLevel":
		return in.choose("--logLevel", strings.TrimPrefix(value, "default:"), "debug", "info", "warn", "error")
	case sidecarPrefix + "rewriteAppHTTPProbers":
		rewrite, err := parseBool(value)
		in.keepProbes = !rewrite
		return err
	case sidecarPrefix + "userVolume":
		return readNamed(&in.ownVolumes, value, func(v *corev1.Volume) *string { return &v.Name })
	case sidecarPrefix + "userVolumeMount":
		return readNamed(&in.mounts, value, func(m *corev1.VolumeMount) *string { return &m.Name })
	case capture.InjectKey, capture.StatusAnnotation, capture.InterceptionMode:
	default:
		if adjustsSidecar(name) {
			in.warn("annotation %s is not implemented and has no effect", name)
		}
	}
	return nil
}

func adjustsSidecar(annotation string) bool {
	return strings.Contains(annotation, sidecarPrefix) && !strings.HasPrefix(annotation, "traffic.")
}

// readOverride takes what a container named like the sidecar says about it.
func (in *injection) readOverride(c container) {
	in.override = &c
	if c.Image != "" && c.Image != autoImage {
		in.EnvoyImage = c.Image
	}
	in.Resources.Requests = merged(in.Resources.Requests, c.Resources.Requests)
	in.Resources.Limits = merged(in.Resources.Limits, c.Resources.Limits)
	in.mounts = append(in.mounts, c.VolumeMounts...)
	for _, variable := range c.Env {
		if variable.Name != capture.DNSCaptureEnv {
			in.env = append(slices.DeleteFunc(in.env, func(v corev1.EnvVar) bool { return v.Name == variable.Name }), variable)
		} else if err := in.setDNSCapture(variable.Value); err != nil {
			in.errs = append(in.errs, fmt.Errorf("container %s: %w", c.Name, err))
		}
	}
	if in.gateway {
		if len(c.Command)+len(c.Args) > 0 {
			in.warn("the command and args of container %s are replaced", c.Name)
		}
		return
	}
	ignored := corev1.Container{
		Command: c.Command, Args: c.Args, EnvFrom: c.EnvFrom, Ports: c.Ports, SecurityContext: c.SecurityContext, Lifecycle: c.Lifecycle,
		LivenessProbe: c.LivenessProbe, ReadinessProbe: c.ReadinessProbe, StartupProbe: c.StartupProbe,
	}
	if !reflect.ValueOf(ignored).IsZero() {
		in.warn("of container %s only image, resources, env and volumeMounts are used", c.Name)
	}
}

func (in *injection) setDNSCapture(value string) (err error) {
	if in.DNSCapture, err = parseBool(value); err != nil {
		return fmt.Errorf("%s: %w", capture.DNSCaptureEnv, err)
	}
	return nil
}

func (in *injection) choose(flag, value string, choices ...string) error {
	if !slices.Contains(choices, value) {
		return errWant("one of " + strings.Join(choices, ", "))
	}
	in.args = append(in.args, flag+"="+value)
	return nil
}

func setQuantity(list *corev1.ResourceList, name corev1.ResourceName, value string) error {
	quantity, err := resource.ParseQuantity(value)
	if err != nil || quantity.Sign() < 0 {
		return errWant("a quantity, such as 200m or 256Mi")
	}
	*list = merged(*list, corev1.ResourceList{name: quantity})
	return nil
}

func merged(base, overrides corev1.ResourceList) corev1.ResourceList {
	all := corev1.ResourceList{}
	maps.Copy(all, base)
	maps.Copy(all, overrides)
	return all
}

// readNamed reads a list of items, or a map of them by name: Istio takes both.
func readNamed[T any](items *[]T, text string, name func(*T) *string) error {
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		return yaml.UnmarshalStrict([]byte(text), items)
	}
	var byName map[string]T
	if err := yaml.UnmarshalStrict([]byte(text), &byName); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(byName)) {
		item := byName[key]
		*name(&item) = cmp.Or(*name(&item), key)
		*items = append(*items, item)
	}
	return nil
}

func parseBool(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, errWant("true or false")
	}
	return value, nil
}

func errWant(what string) error { return fmt.Errorf("want %s", what) }
