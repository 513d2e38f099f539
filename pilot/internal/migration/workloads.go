package migration

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/registry"
)

// A workload is whatever makes pods of one template, or a pod that nothing makes.
type workload struct {
	ref      registry.Ref
	template corev1.PodTemplateSpec // as it is before injection
	// runsIstiodProxy means that istiod's webhook has injected one of its live pods.
	runsIstiodProxy bool
	// ofGateway means that a control plane deploys it for a Gateway.
	ofGateway bool
}

// readWorkloads reads templates too, since a CronJob or a Deployment with no replicas has no pod to show.
func (r *reader) readWorkloads(ctx context.Context) {
	byRef := map[registry.Ref]*workload{}
	add := func(ref registry.Ref, labels registry.Labels, template corev1.PodTemplateSpec) {
		byRef[ref] = &workload{ref: ref, template: template, ofGateway: labels["gateway.istio.io/managed"] != ""}
		r.workloads = append(r.workloads, byRef[ref])
	}
	deployment := func(d *appsv1.Deployment) {
		d.ManagedFields = nil
		add(refOf("Deployment", &d.ObjectMeta), d.Labels, d.Spec.Template)
		if _, found := discoveryProcess(d); found {
			r.deployments = append(r.deployments, *d)
		}
	}
	err := each(ctx, r, "/apis/apps/v1/deployments", "", deployment)
	if r.deploymentsSeen = err == nil; err != nil {
		r.gap("Deployments, and so which istiods and Fairways there are", err)
		if len(r.workloads) == 0 { // the gap stands whether or not this succeeds
			_ = each(ctx, r, "/apis/apps/v1/namespaces/"+r.namespace+"/deployments", "", deployment)
		}
	}
	if err := each(ctx, r, "/apis/apps/v1/daemonsets", "", func(d *appsv1.DaemonSet) {
		add(refOf("DaemonSet", &d.ObjectMeta), d.Labels, d.Spec.Template)
		r.nodes.note(d)
	}); err != nil {
		r.gap("DaemonSets, and so istio-cni and ztunnel", err)
	} else {
		r.nodes.seen = true
	}
	if err := each(ctx, r, "/apis/apps/v1/statefulsets", "", func(s *appsv1.StatefulSet) {
		add(refOf("StatefulSet", &s.ObjectMeta), s.Labels, s.Spec.Template)
	}); err != nil {
		r.gap("The pod templates of StatefulSets", err)
	}
	if err := each(ctx, r, "/apis/batch/v1/cronjobs", "", func(j *batchv1.CronJob) {
		add(refOf("CronJob", &j.ObjectMeta), j.Labels, j.Spec.JobTemplate.Spec.Template)
	}); err != nil {
		r.gap("The pod templates of CronJobs", err)
	}
	if slices.Contains(r.Unreadable, registry.KindPod) {
		return
	}
	if err := each(ctx, r, "/api/v1/pods", "", func(pod *corev1.Pod) {
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			return
		}
		owner := ownerOf(pod, byRef)
		if byRef[owner] == nil {
			add(owner, pod.Labels, beforeInjection(pod))
		}
		byRef[owner].runsIstiodProxy = byRef[owner].runsIstiodProxy || capture.InjectedByIstiod(pod.Annotations)
	}); err != nil {
		r.gap("Pods, and so their labels, annotations and sidecars", err)
	}
}

// ownerOf finds a Deployment or a CronJob by the name that it gives its ReplicaSets or Jobs.
func ownerOf(pod *corev1.Pod, known map[registry.Ref]*workload) registry.Ref {
	controller := metav1.GetControllerOf(pod)
	if controller == nil || controller.Kind == registry.KindNode {
		return refOf(registry.KindPod, &pod.ObjectMeta)
	}
	above := registry.Ref{
		Kind: map[string]string{"ReplicaSet": "Deployment", "Job": "CronJob"}[controller.Kind], Namespace: pod.Namespace,
		Name: controller.Name[:max(0, strings.LastIndexByte(controller.Name, '-'))],
	}
	if known[above] != nil {
		return above
	}
	return registry.Ref{Kind: controller.Kind, Namespace: pod.Namespace, Name: controller.Name}
}

// beforeInjection takes out the containers that the status annotation lists, and puts back the pod's own
// entries for them, which istiod keeps in another.
func beforeInjection(pod *corev1.Pod) corev1.PodTemplateSpec {
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: maps.Clone(pod.Annotations)}, Spec: pod.Spec}
	var status struct{ InitContainers, Containers []string }
	if json.Unmarshal([]byte(pod.Annotations[capture.StatusAnnotation]), &status) != nil {
		return template
	}
	var own struct{ InitContainers, Containers []corev1.Container }
	_ = json.Unmarshal([]byte(pod.Annotations["proxy.istio.io/overrides"]), &own) // most pods have none
	injected := func(c corev1.Container) bool {
		return slices.Contains(status.InitContainers, c.Name) || slices.Contains(status.Containers, c.Name)
	}
	template.Spec.InitContainers = append(slices.DeleteFunc(template.Spec.InitContainers, injected), own.InitContainers...)
	template.Spec.Containers = append(slices.DeleteFunc(template.Spec.Containers, injected), own.Containers...)
	if len(template.Spec.Containers) == 0 {
		template.Spec.Containers = []corev1.Container{{Name: capture.ProxyContainer, Image: "auto"}}
	}
	delete(template.Annotations, capture.StatusAnnotation)
	return template
}

// ownsIstioProxy reports whether Istio's proxy is written out in the template, as istioctl and the old
// gateway charts do. ztunnel has the same name and first argument.
func (w *workload) ownsIstioProxy() bool {
	return slices.ContainsFunc(slices.Concat(w.template.Spec.InitContainers, w.template.Spec.Containers), func(c corev1.Container) bool {
		return c.Name == capture.ProxyContainer && len(c.Args) > 0 && c.Args[0] == "proxy" && !slices.Contains(c.Args, "ztunnel")
	})
}

// injectable rules out what neither injector touches, even if its webhook is called.
func (w *workload) injectable() bool {
	return !w.ofGateway && !w.template.Spec.HostNetwork && !w.ownsIstioProxy() && !capture.OptsOutOfSidecar(w.template.Labels, w.template.Annotations)
}
