package migration

import (
	"maps"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/pilot/internal/inject"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
)

// A subject is a namespace's pods without labels, or a workload whose own labels give it another injector.
type subject struct {
	ref            registry.Ref
	namespace, pod registry.Labels
}

// neverInjected are the namespaces that istiod skips, whatever its webhook selects.
var neverInjected = []string{"kube-system", "kube-public", "kube-node-lease", "local-path-storage"}

func (c *Cluster) subjects() (all []subject) {
	for _, name := range slices.Sorted(maps.Keys(c.namespaces)) {
		if !slices.Contains(neverInjected, name) {
			all = append(all, subject{ref: registry.Ref{Kind: registry.KindNamespace, Name: name}, namespace: c.namespaces[name]})
		}
	}
	for _, w := range c.workloads {
		s, plain := c.subjectOf(w), subject{namespace: c.namespaces[w.ref.Namespace]}
		differs := c.istiodFor(s) != c.istiodFor(plain) || c.fairwayInjects(s) != c.fairwayInjects(plain) || s.asksFor() != plain.asksFor()
		if differs && w.injectable() && !slices.Contains(neverInjected, w.ref.Namespace) {
			all = append(all, s)
		}
	}
	return all
}

func (c *Cluster) subjectOf(w *workload) subject {
	return subject{w.ref, c.namespaces[w.ref.Namespace], w.template.Labels}
}

// asksFor returns the revision or tag that the labels name by Istio's convention, if any.
func (s subject) asksFor() string { return revision.InjectorOfPod(s.namespace, s.pod) }

// istiodFor returns the istiod that injects a subject, or nil. It goes by the labels if the webhooks are hidden.
func (c *Cluster) istiodFor(s subject) *istiod {
	for _, i := range c.istiods {
		if i.hooks.selects(s.namespace, s.pod) || !c.injectorsSeen && i.answers(s.asksFor()) {
			return i
		}
	}
	return nil
}

func (c *Cluster) fairwayInjects(s subject) bool {
	return slices.ContainsFunc(c.fairways, func(f *fairway) bool {
		return f.hooks.selects(s.namespace, s.pod) || !c.injectorsSeen && f.answers(s.asksFor())
	})
}

const followSteps = "follow the steps that `fairway migrate` prints"

func (f *finder) injection() {
	var twice, clashing, unmoved, unserved []registry.Ref
	for _, s := range f.subjects() {
		theirs, ours, plainInstall := f.istiodFor(s) != nil, f.fairwayInjects(s), len(f.fairways) == 0 && s.asksFor() == defaultRevision
		switch {
		case theirs && ours:
			twice = append(twice, s.ref)
		case theirs && plainInstall:
			clashing = append(clashing, s.ref)
		case theirs:
			unmoved = append(unmoved, s.ref)
		case !ours && !plainInstall && s.asksFor() != "" && f.injectorsSeen && f.deploymentsSeen:
			unserved = append(unserved, s.ref)
		}
	}
	f.add(difference.Row{
		ID: "double-injection", Case: "The webhooks of both select the same pods", Security: true,
		Istiod: "injects them", Fairway: "injects them too, and they never start", Remedy: "move them to a Fairway with a revision of its own, as the steps of `fairway migrate` do",
	}, twice...)
	f.add(difference.Row{
		ID: "default-labels", Case: "Pods are labelled for the default revision, which is istiod's", Carried: true,
		Istiod: "injects them", Fairway: "would too without a revision, so its chart refuses such an install", Remedy: followSteps,
	}, clashing...)
	f.add(difference.Row{
		ID: "injected-by-istiod", Case: "Pods are selected by istiod's webhook alone", Security: true, Carried: true,
		Istiod: "injects them", Fairway: "does not: once istiod is gone they start with no sidecar, and so with no mutual TLS and no policy", Remedy: followSteps,
	}, unmoved...)
	f.add(difference.Row{
		ID: "no-injector", Case: "Pods are labelled for a revision or tag whose webhook does not select them", Security: true,
		Istiod: "does not inject them", Fairway: "does not either, so they start with no sidecar, no mutual TLS and no policy",
		Remedy: "label them `istio.io/rev` with a revision that is installed, or remove the label",
	}, unserved...)
	f.add(difference.Row{
		ID: "leftover-webhook", Case: "A webhook calls an istiod that is gone",
		Istiod: "does not answer, so the API server refuses the pods or the config objects that it selects, unless it may fail open", Fairway: "cannot answer for it",
		Remedy: "delete it",
	}, f.leftovers...)
}

// unlabelledNamespaces goes by the webhooks, and by the injector's values in case those are hidden.
func (f *finder) unlabelledNamespaces(i *istiod) {
	if i.hooks.selects(nil, nil) || !f.injectorsSeen && i.injector != nil && i.injector.SidecarInjectorWebhook.EnableNamespacesByDefault {
		f.add(difference.Row{
			ID: "injection-policy", Case: "The webhook selects namespaces with no label, as with `enableNamespacesByDefault`", Security: true,
			Istiod: "injects their pods", Fairway: "does not, so a namespace that is made later has no sidecars, no mutual TLS and no policy",
			Remedy: "have whatever makes namespaces label them `istio.io/rev` with Fairway's revision",
		}, i.ref())
	}
}

func (f *finder) proxies() {
	var own, stale, beside []registry.Ref
	for _, w := range f.workloads {
		moving := w.injectable() && f.istiodFor(f.subjectOf(w)) != nil
		switch {
		case w.ofGateway:
		case w.ownsIstioProxy():
			own = append(own, w.ref)
		case w.runsIstiodProxy && !moving:
			stale = append(stale, w.ref)
		}
		if moving && f.besideIstiod(w) {
			beside = append(beside, w.ref)
		}
		if moving || w.runsIstiodProxy && w.injectable() {
			f.annotations(w)
		}
	}
	f.add(difference.Row{
		ID: "istio-proxy", Case: "A pod template has Istio's proxy written out in it", Security: true,
		Istiod: "configures it", Fairway: "does not: once istiod is gone it gets no new policy, and its certificate runs out",
		Remedy: "take the proxy out and let the webhook inject it; for a gateway, use Istio's gateway chart or Fairway's `ingressGateway`",
	}, own...)
	f.add(difference.Row{
		ID: "own-namespace", Case: "A workload with a sidecar is in the control plane's namespace", Security: true,
		Istiod: "injects it", Fairway: "injects only gateways there, so it would have no mutual TLS and no policy", Remedy: "move it to another namespace",
	}, beside...)
	f.add(difference.Row{
		ID: "not-restarted", Case: "Pods still run a sidecar that istiod injected", Security: true, Carried: true,
		Istiod: "configures it", Fairway: "does not: once istiod is gone it gets no new policy, and its certificate runs out", Remedy: "restart them",
	}, stale...)
}

// besideIstiod reports whether a workload is where Fairway will be, and lacks the labels of Istio's gateway chart.
func (c *Cluster) besideIstiod(w *workload) bool {
	_, gateway := w.template.Labels["istio"]
	i := c.istiodFor(c.subjectOf(w))
	return i != nil && i.Namespace == w.ref.Namespace && (!gateway || w.template.Labels[capture.InjectKey] != "true")
}

// annotations asks Fairway's own injector, so the two cannot disagree.
func (f *finder) annotations(w *workload) {
	result, err := inject.Settings{}.Pod(encode(w.template))
	for _, warning := range result.Warnings {
		f.add(difference.Row{
			ID: "pod-setting", Case: "A pod asks for something that it would not get",
			Security: slices.ContainsFunc([]string{"bootstrapOverride", "discoveryAddress", "gatewayTopology", "proxyHeaders", "caCertificatesPem"},
				func(setting string) bool { return strings.Contains(warning, setting) }),
			Istiod: "injects it as it asks", Fairway: "warns: " + warning,
		}, w.ref)
	}
	if err != nil {
		f.add(difference.Row{
			ID: "pod-refused", Case: "A pod asks for something that cannot be given", Istiod: "injects it",
			Fairway: "refuses to let it be made: " + strings.ReplaceAll(err.Error(), "\n", "; "), Remedy: "change its template before its namespace moves",
		}, w.ref)
	}
	if image := w.proxyImage(); image != "" {
		f.add(difference.Row{
			ID: "proxy-image", Case: "A pod names its proxy's image, `" + image + "`", Istiod: "runs Istio's agent and Envoy from it",
			Fairway: "runs only the `envoy` of it, which must be a release that it supports", Remedy: "remove the setting",
		}, w.ref)
	}
}

func (w *workload) proxyImage() string {
	for _, c := range slices.Concat(w.template.Spec.InitContainers, w.template.Spec.Containers) {
		if c.Name == capture.ProxyContainer && c.Image != "auto" && c.Image != "" {
			return c.Image
		}
	}
	return w.template.Annotations["sidecar.istio.io/proxyImage"]
}
