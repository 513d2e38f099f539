package migration

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/registry"
)

// nodeAgents are the DaemonSets of both meshes.
type nodeAgents struct {
	seen                   bool
	istioCNI, istioZtunnel *appsv1.DaemonSet
	agent, ztunnel         *appsv1.DaemonSet // Fairway's

	cniSettings map[string]string // istio-cni's environment
}

func (n *nodeAgents) note(d *appsv1.DaemonSet) {
	labels, containers := d.Spec.Template.Labels, d.Spec.Template.Spec.Containers
	isZtunnel := labels["app"] == "ztunnel" || len(containers) > 0 && slices.Contains(containers[0].Args, "ztunnel")
	switch ours := d.Labels[partOfLabel] == "fairway"; {
	case ours && isZtunnel:
		n.ztunnel = d
	case ours:
		n.agent = d
	case isZtunnel && !connectsToFairway(d):
		n.istioZtunnel = d
	case isZtunnel:
		n.ztunnel = d
	case labels["k8s-app"] == "istio-cni-node":
		n.istioCNI = d
	}
}

// connectsToFairway recognises Istio's ztunnel chart with its address changed.
func connectsToFairway(d *appsv1.DaemonSet) bool {
	containers := d.Spec.Template.Spec.Containers
	return len(containers) > 0 && strings.Contains(process{container: containers[0]}.env("XDS_ADDRESS"), "fairway")
}

func (r *reader) readNodeAgents(ctx context.Context) {
	cni := r.nodes.istioCNI
	if cni == nil {
		return
	}
	r.nodes.cniSettings = map[string]string{}
	for _, c := range cni.Spec.Template.Spec.Containers {
		for _, source := range c.EnvFrom {
			if source.ConfigMapRef == nil {
				continue
			}
			if stored, err := r.configMap(ctx, cni.Namespace, source.ConfigMapRef.Name); err != nil {
				r.gap("The settings of istio-cni", err)
			} else {
				maps.Copy(r.nodes.cniSettings, stored.Data)
			}
		}
		for _, variable := range c.Env {
			if variable.ValueFrom == nil {
				r.nodes.cniSettings[variable.Name] = variable.Value
			}
		}
	}
}

// hostPath returns the node's folder behind one of istio-cni's volumes.
func (n *nodeAgents) hostPath(volume string) string {
	for _, v := range n.istioCNI.Spec.Template.Spec.Volumes {
		if v.Name == volume && v.HostPath != nil {
			return v.HostPath.Path
		}
	}
	return ""
}

func (n *nodeAgents) chained() bool { return n.cniSettings["CHAINED_CNI_PLUGIN"] != "false" }

// betweenZtunnels reports whether there are ambient pods and Fairway's agent would take them, but neither mesh has a ztunnel.
func (c *Cluster) betweenZtunnels() bool {
	n := &c.nodes
	return n.istioZtunnel == nil && n.ztunnel == nil && n.agent != nil && !n.agentIgnoresLabel() && len(c.ambientUsers()) > 0
}

func (n *nodeAgents) agentIgnoresLabel() bool {
	return n.agent != nil && slices.Contains(n.agent.Spec.Template.Spec.Containers[0].Args, "--ambient=false")
}

// ambientUsers are the namespaces and workloads that have the label.
func (c *Cluster) ambientUsers() (users []registry.Ref) {
	for _, name := range slices.Sorted(maps.Keys(c.namespaces)) {
		if c.namespaces[name][capture.DataplaneModeLabel] == capture.DataplaneAmbient {
			users = append(users, registry.Ref{Kind: registry.KindNamespace, Name: name})
		}
	}
	for _, w := range c.workloads {
		if w.template.Labels[capture.DataplaneModeLabel] == capture.DataplaneAmbient {
			users = append(users, w.ref)
		}
	}
	return users
}

// usualEnablement is what istio-cni's chart writes, and all that Fairway's agent knows.
const usualEnablement = `
- podSelector: {matchLabels: {istio.io/dataplane-mode: ambient}}
- namespaceSelector: {matchLabels: {istio.io/dataplane-mode: ambient}}
  podSelector: {matchExpressions: [{key: istio.io/dataplane-mode, operator: NotIn, values: [none]}]}`

func sameYAML(a, b string) bool {
	var first, second any
	return yaml.Unmarshal([]byte(a), &first) == nil && yaml.Unmarshal([]byte(b), &second) == nil && reflect.DeepEqual(first, second)
}

func (f *finder) ambient() {
	n := &f.nodes
	switch {
	case n.istioZtunnel != nil:
		f.add(difference.Row{
			ID: "ambient", Case: "Istio's ztunnel runs", Security: true, Carried: true, Istiod: "configures it",
			Fairway: "does not. A node has one ztunnel, so all ambient pods move together, and have no traffic between the two", Remedy: followSteps,
		}, append(f.ambientUsers(), refOf("DaemonSet", &n.istioZtunnel.ObjectMeta))...)
	case n.ztunnel == nil && !n.agentIgnoresLabel():
		f.add(difference.Row{
			ID: "ambient-without-ztunnel", Case: "Pods have the ambient label, and no ztunnel was found", Carried: n.seen,
			Istiod: "leaves them outside the mesh", Fairway: "holds each new one until a ztunnel runs on its node",
			Remedy: "set `ztunnel.enabled`, or turn `ambient.enabled` off",
		}, f.ambientUsers()...)
	}
	if n.istioCNI == nil {
		return
	}
	cni := refOf("DaemonSet", &n.istioCNI.ObjectMeta)
	if selectors := n.cniSettings["AMBIENT_ENABLEMENT_SELECTOR"]; selectors != "" && !sameYAML(selectors, usualEnablement) {
		f.add(difference.Row{
			ID: "ambient-selectors", Case: "istio-cni has `enablementSelectors` of your own", Security: true,
			Istiod: "has the pods that they select in the mesh", Fairway: "goes by `istio.io/dataplane-mode` alone, and leaves the others without mutual TLS or policy",
			Remedy: "label those namespaces or pods `istio.io/dataplane-mode=ambient`",
		}, cni)
	}
	if !n.chained() {
		f.add(difference.Row{
			ID: "cni-unchained", Case: "istio-cni is attached through Multus", Istiod: "has each pod name it as a network",
			Fairway: "only joins the node's own chain", Remedy: "set `node.cniConfDir` to the container runtime's folder",
		}, cni)
	}
}
