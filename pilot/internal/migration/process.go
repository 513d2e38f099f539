package migration

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

const (
	revisionLabel   = revision.Label
	tagLabel        = "istio.io/tag"
	injectionLabel  = revision.InjectionLabel
	partOfLabel     = "app.kubernetes.io/part-of"
	helmRelease     = "meta.helm.sh/release-name"
	defaultRevision = revision.Default
)

// A process is how a Deployment starts the command "discovery", which both control planes have.
// The zero process is one whose Deployment is not known.
type process struct {
	deployment *appsv1.Deployment
	container  corev1.Container
	flags      map[string]string
}

func discoveryProcess(d *appsv1.Deployment) (p process, found bool) {
	for _, c := range d.Spec.Template.Spec.Containers {
		line := slices.Concat(c.Command, c.Args)
		if at := slices.Index(line, "discovery"); at >= 0 {
			return process{d, c, parseFlags(line[at+1:])}, true
		}
	}
	return p, false
}

func parseFlags(args []string) map[string]string {
	flags := map[string]string{}
	for i, arg := range args {
		if !strings.HasPrefix(arg, "-") {
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case joined:
		case i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"):
			value = args[i+1]
		default:
			value = "true"
		}
		flags[name] = value
	}
	return flags
}

// env returns the value that is written for a variable, if one is.
func (p process) env(name string) (value string) {
	for _, variable := range p.container.Env {
		if variable.Name == name {
			value = variable.Value
		}
	}
	return value
}

var errNotMounted = errors.New("no volume of the pod holds it")

// mounted returns the ConfigMap and the key that a file of the container comes from.
func (p process) mounted(file string) (configMap, key string, err error) {
	file = path.Join("/", file)
	for _, mount := range p.container.VolumeMounts {
		switch path.Clean(mount.MountPath) {
		case file:
			key = mount.SubPath
		case path.Dir(file):
			key = path.Base(file)
		default:
			continue
		}
		for _, volume := range p.deployment.Spec.Template.Spec.Volumes {
			if volume.Name != mount.Name || volume.ConfigMap == nil {
				continue
			}
			if i := slices.IndexFunc(volume.ConfigMap.Items, func(item corev1.KeyToPath) bool { return item.Path == key }); i >= 0 {
				key = volume.ConfigMap.Items[i].Key
			}
			return volume.ConfigMap.Name, key, nil
		}
		return "", "", fmt.Errorf("%s comes from volume %s, which is not a ConfigMap", file, mount.Name)
	}
	return "", "", fmt.Errorf("%s: %w", file, errNotMounted)
}

func (p process) release() string {
	if p.deployment == nil {
		return ""
	}
	return p.deployment.Annotations[helmRelease]
}

// sharesRelease reports whether uninstalling an object's Helm release would remove the process too.
func (p process) sharesRelease(meta *metav1.ObjectMeta) bool {
	return p.release() != "" && p.release() == meta.Annotations[helmRelease] && releaseNamespace(&p.deployment.ObjectMeta) == releaseNamespace(meta)
}

func releaseNamespace(meta *metav1.ObjectMeta) string {
	return cmp.Or(meta.Annotations["meta.helm.sh/release-namespace"], meta.Namespace)
}
