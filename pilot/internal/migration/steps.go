package migration

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

const (
	chartPath  = "manifests/fairway"
	valuesFile = "values.yaml"
)

// A stepWriter writes the steps that a cluster still needs.
type stepWriter struct {
	*Cluster
	request Request
	from    *istiod
	to      *fairway
}

func (s *stepWriter) steps() []Step {
	all := slices.Concat([]Step{s.install(), s.unlabelObjects()}, s.moveWorkloads(), []Step{s.moveGateways(), s.moveAmbient(), s.verify(), s.stopIstiod(), s.takeNames(), s.removeIstiod()})
	return slices.DeleteFunc(all, func(step Step) bool { return step.Title == "" })
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// command quotes its words, some of which come from the cluster.
func (s *stepWriter) command(program string, words ...string) string {
	if s.request.Kubeconfig != "" {
		words = append(words, "--kubeconfig="+s.request.Kubeconfig)
	}
	if flag := "--context="; s.request.Context != "" {
		if program == "helm" {
			flag = "--kube-context="
		}
		words = append(words, flag+s.request.Context)
	}
	for _, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		program += " " + word
	}
	return program
}

func (s *stepWriter) release() string {
	if len(s.fairways) > 0 && !s.to.installed() {
		return "fairway-" + s.to.revision
	}
	return cmp.Or(s.to.release(), "fairway")
}

func (s *stepWriter) helm(verb string, words ...string) string {
	return s.command("helm", append([]string{verb, s.release(), chartPath, "-n", s.to.namespace}, words...)...)
}

func (s *stepWriter) install() Step {
	step := Step{
		Title: "Install Fairway beside istiod",
		Note:  "In istiod's namespace it signs with the same root. No running pod changes. Add your own values, such as registry.",
	}
	helm := s.helm("install", "-f", valuesFile, "--wait")
	if s.to.installed() {
		step = Step{Title: "Give the installed Fairway these values"}
		helm = s.helm("upgrade", "--reuse-values", "-f", valuesFile, "--wait")
	}
	words := []string{"migrate", "-o", "values", "-n", s.from.Namespace, "--from", s.from.Revision, "--revision", s.to.name()}
	step.Commands = []string{s.command("fairway", words...) + " > " + valuesFile, helm}
	return step
}

func (s *stepWriter) unlabelObjects() (step Step) {
	for _, o := range s.objects {
		if o.labelled() && o.revision == s.from.Revision && !s.to.answers(o.revision) {
			step.Title, step.Note = "Let Fairway apply the config that is labelled for istiod", "Without the label it applies in every revision, istiod's too."
			step.Commands = append(step.Commands, s.command("kubectl", "label", "-n", o.ref.Namespace, o.plural+"."+o.group+"/"+o.ref.Name, revisionLabel+"-"))
		}
	}
	return step
}

// moveWorkloads has a step for each namespace, since that is what can be watched and taken back.
func (s *stepWriter) moveWorkloads() (steps []Step) {
	relabel, patch := map[string]bool{}, map[registry.Ref]bool{}
	for _, subject := range s.subjects() {
		switch {
		case s.istiodFor(subject) != s.from:
		case subject.ref.Kind == registry.KindNamespace:
			relabel[subject.ref.Name] = true
		default:
			patch[subject.ref] = true
		}
	}
	byNamespace := map[string][]*workload{}
	for _, w := range s.workloads {
		injector := s.istiodFor(s.subjectOf(w))
		if w.injectable() && !s.besideIstiod(w) && (injector == s.from && (relabel[w.ref.Namespace] || patch[w.ref]) || injector == nil && w.runsIstiodProxy) {
			byNamespace[w.ref.Namespace] = append(byNamespace[w.ref.Namespace], w)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(s.namespaces)) {
		if relabel[namespace] || len(byNamespace[namespace]) > 0 {
			steps = append(steps, s.moveNamespace(namespace, relabel[namespace], byNamespace[namespace], patch))
		}
	}
	return steps
}

func (s *stepWriter) moveNamespace(namespace string, relabel bool, workloads []*workload, patch map[registry.Ref]bool) Step {
	step := Step{Title: "Move the workloads of namespace " + namespace}
	label := revisionLabel + "=" + s.to.name()
	var notes, byHand []string
	if relabel {
		step.Commands = append(step.Commands, s.command("kubectl", "label", "namespace", namespace, injectionLabel+"-", label, "--overwrite"))
		back := []string{"label", "namespace", namespace}
		for _, key := range []string{revisionLabel, injectionLabel} {
			if value, set := s.namespaces[namespace][key]; set {
				back = append(back, key+"="+value)
			} else {
				back = append(back, key+"-")
			}
		}
		notes = append(notes, "To move back, run this and restart again: "+s.command("kubectl", append(back, "--overwrite")...))
	}
	for _, w := range workloads {
		name := strings.ToLower(w.ref.Kind) + "/" + w.ref.Name
		template := fmt.Sprintf(`{"spec":{"template":{"metadata":{"labels":{%q:%q}}}}}`, revisionLabel, s.to.name())
		switch rolls := slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, w.ref.Kind); {
		case patch[w.ref] && w.ref.Kind == "CronJob":
			step.Commands = append(step.Commands, s.command("kubectl", "patch", "-n", namespace, name, "-p", `{"spec":{"jobTemplate":`+template+`}}`))
		case w.ref.Kind == "CronJob": // its next Job is injected anew
		case !rolls && patch[w.ref]:
			byHand = append(byHand, name+" (with the label "+label+")")
		case !rolls:
			byHand = append(byHand, name)
		default:
			change := []string{"rollout", "restart", "-n", namespace, name}
			if patch[w.ref] {
				change = []string{"patch", "-n", namespace, name, "-p", template}
			}
			step.Commands = append(step.Commands, s.command("kubectl", change...), s.command("kubectl", "rollout", "status", "-n", namespace, name))
		}
	}
	if len(byHand) > 0 {
		notes = slices.Insert(notes, 0, "Make these anew yourself: "+strings.Join(byHand, ", ")+".")
	}
	step.Note = strings.Join(notes, " ")
	return step
}

// gateways labels the Gateways that no namespace's new label has moved.
func (s *stepWriter) gateways(waypoints bool) (commands []string) {
	for _, o := range s.istiodGateways() {
		namespace := s.namespaces[o.ref.Namespace]
		moved := o.revision == "" && s.istiodFor(subject{namespace: namespace}) == s.from
		owner := cmp.Or(o.revision, namespace[revisionLabel], s.mainIstiod().Revision)
		if !moved && s.from.answers(owner) && (s.controllerOf(o) == gatewaystate.IstioMeshController) == waypoints {
			commands = append(commands, s.command("kubectl", "label", "-n", o.ref.Namespace, o.plural+"."+o.group+"/"+o.ref.Name, revisionLabel+"="+s.to.name(), "--overwrite"))
		}
	}
	return commands
}

func (s *stepWriter) moveGateways() Step {
	commands := s.gateways(false)
	if s.nodes.istioZtunnel == nil && !s.betweenZtunnels() { // or else the waypoints move with it
		commands = append(commands, s.gateways(true)...)
	}
	if len(commands) > 0 {
		return Step{Title: "Move the remaining Gateways", Note: "Each label starts a rollout of that Gateway's pods.", Commands: commands}
	}
	return Step{}
}

func (s *stepWriter) uninstall(kind string, meta *metav1.ObjectMeta) string {
	if release := meta.Annotations[helmRelease]; release != "" {
		return s.command("helm", "uninstall", release, "-n", releaseNamespace(meta), "--wait")
	}
	return s.command("kubectl", "delete", "-n", meta.Namespace, kind+"/"+meta.Name)
}

func (s *stepWriter) moveAmbient() Step {
	n := &s.nodes
	if !s.betweenZtunnels() && (n.istioZtunnel == nil || len(s.istiods) > 1 && !s.ztunnelIsFroms(n.istioZtunnel)) {
		return Step{}
	}
	step := Step{
		Title: "Move all ambient pods",
		Note: "They have no traffic from the removal of Istio's ztunnel until Fairway's is ready, so choose the time. " +
			"They need no restart, but keep istio-cni's rules until they have had one: restart a pod when you take it out of the mesh.",
	}
	for _, d := range []*appsv1.DaemonSet{n.istioCNI, n.istioZtunnel} {
		switch {
		case d == nil, d == n.istioCNI && !s.cniGoesWithAmbient():
		case slices.ContainsFunc(s.istiods, func(i *istiod) bool { return i.sharesRelease(&d.ObjectMeta) }):
			step.Note += fmt.Sprintf(" First upgrade the Helm release %s so that it has no DaemonSet %s: uninstalling it would remove istiod too.", d.Annotations[helmRelease], d.Name)
		default:
			step.Commands = append(step.Commands, s.uninstall("daemonset", &d.ObjectMeta))
		}
	}
	step.Commands = slices.Compact(step.Commands)                               // the two may be of one release
	if n.istioZtunnel != nil && n.istioZtunnel.Annotations[helmRelease] == "" { // Helm would refuse to take the account over
		step.Commands = append(step.Commands, s.command("kubectl", "delete", "-n", s.to.namespace, "serviceaccount/ztunnel", "--ignore-not-found"))
	}
	step.Commands = append(step.Commands, s.helm("upgrade", "--reuse-values", "--set", "ztunnel.enabled=true", "--wait"))
	step.Commands = append(step.Commands, s.gateways(true)...)
	return step
}

// cniGoesWithAmbient reports whether istio-cni has ambient pods, and so must leave before Fairway's ztunnel comes.
func (s *stepWriter) cniGoesWithAmbient() bool {
	return s.nodes.istioZtunnel != nil || s.betweenZtunnels() && s.nodes.cniSettings["AMBIENT_ENABLED"] != "false"
}

func (s *stepWriter) ztunnelIsFroms(d *appsv1.DaemonSet) bool {
	address := process{container: d.Spec.Template.Spec.Containers[0]}.env("XDS_ADDRESS")
	return address == "" || strings.Contains(address, s.from.objectName("istiod")+"."+s.from.Namespace+".")
}

func (s *stepWriter) verify() Step {
	return Step{
		Title:    "See that nothing depends on istiod any more",
		Note:     "Go on only if it lists none of injected-by-istiod, not-restarted, istio-proxy, labelled-object, gateway and ambient.",
		Commands: []string{s.command("fairway", "check", "-n", s.from.Namespace)},
	}
}

// stopIstiod leaves its injection webhooks, which from then on refuse the pods that they select.
func (s *stepWriter) stopIstiod() Step {
	step := Step{
		Title: "Stop istiod",
		Note: "Its validating webhooks go first: one that is left behind blocks every write of Istio's config. " +
			"Its injection webhooks stay for now, so a new pod that is labelled as before is refused, and does not start without a sidecar.",
	}
	if len(s.from.validators) > 0 {
		step.Commands = append(step.Commands, s.command("kubectl", append([]string{"delete", "validatingwebhookconfiguration"}, s.from.validators...)...))
	}
	switch d := s.from.deployment; {
	case d == nil:
		step.Note += " Then stop istiod, wherever it runs."
	case d.Spec.Replicas == nil || *d.Spec.Replicas > 0:
		step.Commands = append(step.Commands, s.command("kubectl", "scale", "-n", d.Namespace, "deployment/"+d.Name, "--replicas=0"),
			s.command("kubectl", "wait", "-n", d.Namespace, "pod", "-l", metav1.FormatLabelSelector(d.Spec.Selector), "--for=delete", "--timeout=2m"))
	case len(step.Commands) == 0:
		return Step{}
	}
	return step
}

// takeNames keeps a namespace that is labelled the old way, by habit or by a pipeline, from starting without sidecars.
// In this order each name always has a webhook.
func (s *stepWriter) takeNames() (step Step) {
	if names := slices.DeleteFunc(append([]string{s.from.Revision}, s.from.Tags...), s.fairwayAnswers); len(names) > 0 {
		tags := strings.Join(slices.Sorted(slices.Values(append(names, s.to.tags...))), ",")
		step.Commands = append(step.Commands, s.helm("upgrade", "--reuse-values", "--set-string", "revisionTags={"+tags+"},takeTagsFrom="+s.from.Revision, "--wait"))
	}
	if len(s.from.injectors) > 0 {
		step.Commands = append(step.Commands, s.command("kubectl", append([]string{"delete", "mutatingwebhookconfiguration"}, s.from.injectors...)...))
	}
	if len(step.Commands) > 0 {
		step.Title, step.Note = "Let Fairway answer to istiod's names", "After these, a new pod that is labelled as before gets Fairway's sidecar."
	}
	return step
}

func (s *stepWriter) removeIstiod() Step {
	step := Step{
		Title: "Remove istiod",
		Note:  "Keep the CRDs and the Secrets cacerts and istio-ca-secret. `istioctl uninstall --purge` would delete the CRDs, and all config with them.",
	}
	if s.from.deployment == nil {
		return step
	}
	meta := &s.from.deployment.ObjectMeta
	if slices.ContainsFunc(s.istiods, func(i *istiod) bool { return i != s.from && i.sharesRelease(meta) }) {
		step.Note += " Then upgrade the Helm release " + s.from.release() + " so that it has no Deployment " + meta.Name + ": uninstalling it would remove another istiod too."
		return step
	}
	step.Commands = append(step.Commands, s.uninstall("deployment", meta))
	if cni := s.nodes.istioCNI; cni != nil && !s.cniGoesWithAmbient() && len(s.istiods) == 1 && !s.from.sharesRelease(&cni.ObjectMeta) {
		step.Commands = append(step.Commands, s.uninstall("daemonset", &cni.ObjectMeta))
	}
	return step
}
