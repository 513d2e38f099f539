package convert

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/registry"
)

// NetworkLabel names the network that a workload is on.
const NetworkLabel = "topology.istio.io/network"

// cronJobRun matches the minute that a CronJob appends to the names of its Jobs.
var cronJobRun = regexp.MustCompile(`-\d{8,10}$`)

// Pod converts a pod. One that has finished has no value: its IP may already be another's.
func Pod(pod *corev1.Pod) (registry.Value, []registry.Problem) {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil, nil
	}
	var r Report
	r.Waypoint(pod.Labels)
	labels := labelsOf(pod.Labels)
	return r.Result(&registry.Workload{
		UID:            string(pod.UID),
		Addresses:      r.podIPs(&pod.Status),
		Ports:          r.containerPorts(&pod.Spec),
		Health:         podHealth(pod),
		Labels:         labels,
		ServiceAccount: cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount, "default"),
		Locality:       labels.Locality(),
		Network:        labels[NetworkLabel],
		Node:           pod.Spec.NodeName,
		HostNetwork:    pod.Spec.HostNetwork,
		Ambient:        pod.Annotations[capture.RedirectionAnnotation] == capture.RedirectionEnabled,
		Proxyless:      pod.Annotations[capture.TemplatesAnnotation] == "grpc-agent",
		Injected:       pod.Annotations[capture.StatusAnnotation] != "" && hasProxy(&pod.Spec),
		ProxyUser:      hasProxyUser(&pod.Spec),
		Owner:          ownerOf(pod),

		ProxyAnnotations: proxyAnnotations(pod.Annotations),
	})
}

// Pods returns a [Pod] for one goroutine that converts many. Replicas are listed one after another, and
// it lets them share their labels, which are most of a pod's memory.
func Pods() func(*corev1.Pod) (registry.Value, []registry.Problem) {
	var last, lastAnnotations registry.Labels
	return func(pod *corev1.Pod) (registry.Value, []registry.Problem) {
		value, problems := Pod(pod)
		if w, ok := value.(*registry.Workload); ok {
			if maps.Equal(w.Labels, last) {
				w.Labels = last
			}
			if maps.Equal(w.ProxyAnnotations, lastAnnotations) {
				w.ProxyAnnotations = lastAnnotations
			}
			last, lastAnnotations = w.Labels, w.ProxyAnnotations
		}
		return value, problems
	}
}

func (r *Report) podIPs(status *corev1.PodStatus) []string {
	if len(status.PodIPs) == 0 && status.PodIP != "" {
		return []string{r.IP("status.podIP", status.PodIP).String()}
	}
	var addresses []string
	for i, ip := range status.PodIPs {
		addresses = append(addresses, r.IP(Item("status.podIPs", i)+".ip", ip.IP).String())
	}
	return addresses
}

// containerPorts keeps the order of declaration, since the first port of a name is the one meant.
func (r *Report) containerPorts(spec *corev1.PodSpec) []registry.NamedPort {
	var ports []registry.NamedPort
	add := func(list string, i int, container *corev1.Container) {
		for j, port := range container.Ports {
			field := Item(Item(list, i)+".ports", j)
			if r.isTCP(field+".protocol", port.Protocol) {
				ports = append(ports, registry.NamedPort{Name: port.Name, Number: r.Port(field+".containerPort", int64(port.ContainerPort))})
			}
		}
	}
	for i := range spec.Containers {
		add("spec.containers", i, &spec.Containers[i])
	}
	for i := range spec.InitContainers {
		if container := &spec.InitContainers[i]; ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			add("spec.initContainers", i, container)
		}
	}
	return ports
}

func podHealth(pod *corev1.Pod) registry.Health {
	switch {
	case pod.DeletionTimestamp != nil:
		return registry.Terminating
	case slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	}):
		return registry.Healthy
	}
	return registry.Unhealthy
}

// ownerOf tells the Deployment or CronJob behind a pod by its controller's name, which spares
// watching ReplicaSets and Jobs.
func ownerOf(pod *corev1.Pod) string {
	controller := metav1.GetControllerOfNoCopy(pod)
	switch {
	case controller == nil:
		return ""
	case controller.Kind == "ReplicaSet":
		return strings.TrimSuffix(controller.Name, "-"+pod.Labels["pod-template-hash"])
	case controller.Kind == "Job":
		return cronJobRun.ReplaceAllString(controller.Name, "")
	}
	return controller.Name
}
