package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
)

// maxReplicas are enough to show how a workload's share compares with another's.
const maxReplicas = 100

// addPod takes one that has an address as it is, and starts one of a file that has none.
func (c *cluster) addPod(ref registry.Ref, w *registry.Workload) {
	if len(w.Addresses) > 0 || ref.Source != files.Name {
		c.pods[ref.Namespace] = append(c.pods[ref.Namespace], pod{ref: ref, Workload: w})
		return
	}
	c.start(ref, c.admit(ref, *w))
}

func (c *cluster) start(ref registry.Ref, w registry.Workload) {
	w.Addresses, w.Health = []string{c.newAddress().String()}, registry.Healthy
	c.pods[ref.Namespace] = append(c.pods[ref.Namespace], pod{ref, &w, true})
	c.put(ref, &w)
}

// addReplicas starts a controller's pods or, if it has some already, brings those up to its template.
func (c *cluster) addReplicas(owner registry.Ref, t *template) {
	w, running := t.pod, false
	w.Owner = owner.Name
	for i, p := range c.pods[owner.Namespace] {
		if p.Owner != owner.Name {
			continue
		}
		running = true
		if p.added {
			c.ByPod[p.ref] = Guess{
				fmt.Sprintf("%s has the same pods as the other workload of its name.", owner),
				fmt.Sprintf("%s has the name of another workload, and their pods are not told apart", owner),
			}
		} else {
			c.update(owner.Namespace, i, c.admit(p.ref, w))
		}
	}
	for i := 0; !running && i < min(t.replicas, maxReplicas); i++ {
		ref := registry.Ref{Source: files.Name, Kind: registry.KindPod, Namespace: owner.Namespace, Name: owner.Name + "-" + strconv.Itoa(i)}
		c.start(ref, c.admit(ref, w))
	}
}

// update replaces one of a namespace's running pods, as a rollout would.
func (c *cluster) update(namespace string, position int, w registry.Workload) {
	p := &c.pods[namespace][position]
	w.Addresses, w.Health, w.Node = p.Addresses, p.Health, p.Node
	p.Workload = &w
	c.put(p.ref, &w)
}

// admit marks a pod as the injector and the node agent would, with the chart's default values.
func (c *cluster) admit(ref registry.Ref, w registry.Workload) registry.Workload {
	namespace, described := c.namespaces[ref.Namespace]
	injector, mode := revision.InjectorOfPod(namespace, w.Labels), w.Labels[capture.DataplaneModeLabel]
	if mode != capture.DataplaneAmbient && mode != capture.DataplaneNone {
		mode = namespace[capture.DataplaneModeLabel]
	}
	excluded := ref.Namespace == "kube-system"
	declines := capture.OptsOutOfSidecar(w.Labels, w.ProxyAnnotations) || excluded || ref.Namespace == c.RootNamespace
	injected, isGateway := w.Injected || !declines && injector != "", w.ProxyAnnotations[capture.TemplatesAnnotation] == "gateway"
	if (isGateway || injected && !w.HostNetwork) && c.Revision.Excludes(injector) {
		c.ByPod[ref] = Guess{
			fmt.Sprintf("Revision %s serves the pods that ask for %s.", c.Revision.Name(), injector),
			fmt.Sprintf("%s asks for a proxy of revision %s, and %s is evaluated", ref, injector, c.Revision.Name()),
		}
	}
	if w.HostNetwork || isGateway {
		return w
	}
	if !described && !injected && !excluded && mode != capture.DataplaneAmbient && (!declines || mode == "") {
		guess := Guess{
			fmt.Sprintf("Pods in %s get sidecars unless they decline: the files do not have that Namespace.", ref.Namespace),
			fmt.Sprintf("the files do not have Namespace %s, whose labels say whether its pods get a proxy", ref.Namespace),
		}
		injected, c.ByPod[ref] = !declines, guess
	}
	w.Injected, w.Ambient, w.Proxyless = injected, !injected && !excluded && mode == capture.DataplaneAmbient, injected && w.Proxyless
	switch {
	case injected && !w.Proxyless:
		labels := registry.Labels{capture.TLSModeLabel: capture.TLSModeIstio}
		if cmp.Or(w.Labels[capture.TLSModeLabel], capture.TLSModeIstio) == capture.TLSModeIstio {
			labels[capture.TunnelLabel] = capture.TunnelHTTP
		}
		maps.Copy(labels, w.Labels)
		w.Labels = labels
	case !injected && !w.Ambient && (mtls.Capable(w.Labels) || mtls.Tunnelled(w.Labels)):
		c.ByPod[ref] = Guess{
			fmt.Sprintf("%s brings a sidecar of its own, as its labels say.", ref),
			fmt.Sprintf("the labels of %s say that it has a sidecar, and none is injected", ref),
		}
	}
	return w
}
