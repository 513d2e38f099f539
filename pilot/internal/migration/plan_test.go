package migration

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

const system = "istio-system"

func released(name, release string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: system, Annotations: map[string]string{helmRelease: release}}
}

// withIstiod returns a cluster whose istiod has the default revision and the tag "stable".
func withIstiod(fairways ...*fairway) *Cluster {
	i := &istiod{
		Istiod:  difference.Istiod{Namespace: system, Revision: defaultRevision, Tags: []string{"stable"}},
		process: process{deployment: &appsv1.Deployment{ObjectMeta: released("istiod", "istiod")}},
		mesh:    &carriedMesh{values: tree{}}, injectors: []string{"istio-sidecar-injector"},
	}
	return &Cluster{istiods: []*istiod{i}, fairways: fairways, injectorsSeen: true, deploymentsSeen: true, namespaces: map[string]registry.Labels{}}
}

func installed(release, revision string) *fairway {
	return &fairway{process: process{deployment: &appsv1.Deployment{ObjectMeta: released(release, release)}}, namespace: system, revision: revision, mesh: tree{}}
}

func policy(name, label string) object {
	return object{
		ref:   registry.Ref{Kind: "AuthorizationPolicy", Namespace: "shop", Name: name},
		group: "security.istio.io", plural: "authorizationpolicies", known: true, revision: label,
	}
}

func gateway(name, class, label string) object {
	return object{
		ref:   registry.Ref{Kind: "Gateway", Namespace: "edge", Name: name},
		group: gatewayGroup, plural: "gateways", known: true, revision: label, json: []byte(`{"spec": {"gatewayClassName": "` + class + `"}}`),
	}
}

func gatewayClass(name, controller string) object {
	return object{
		ref:   registry.Ref{Kind: "GatewayClass", Name: name},
		group: gatewayGroup, plural: "gatewayclasses", known: true, json: []byte(`{"spec": {"controllerName": "` + controller + `"}}`),
	}
}

func mustPlan(t *testing.T, c *Cluster) Plan {
	t.Helper()
	plan, err := c.Plan(Request{})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// wantRows compares the rows whose ID has a prefix, as "[security: ]NAME".
func wantRows(t *testing.T, found []difference.Difference, id string, want ...string) {
	t.Helper()
	var got []string
	for _, d := range found {
		switch {
		case !strings.HasPrefix(d.ID, id):
		case d.Security:
			got = append(got, "security: "+d.Object.Name)
		default:
			got = append(got, d.Object.Name)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the rows %s are about %q, want %q", id, got, want)
	}
}

// wantCommands compares the commands that have a word.
func wantCommands(t *testing.T, plan Plan, word string, want ...string) {
	t.Helper()
	var got []string
	for _, step := range plan.Steps {
		got = append(got, slices.DeleteFunc(slices.Clone(step.Commands), func(line string) bool { return !strings.Contains(line, word) })...)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the commands with %q are %q, want %q", word, got, want)
	}
}

func TestAPolicyThatOneFairwayLeavesOutIsReported(t *testing.T) {
	c := &Cluster{
		fairways: []*fairway{installed("fairway", ""), installed("fairway-next", "next")},
		objects:  []object{policy("old", "default"), policy("new", "next"), policy("both", ""), policy("lost", "typo")},
	}
	wantRows(t, c.Differences(Target{}), "other-revision", "security: old", "security: new")
	wantRows(t, c.Differences(Target{Revision: "next"}), "other-revision", "security: old")
	wantRows(t, c.Differences(Target{Revision: "planned"}), "other-revision", "security: new", "security: old")
	wantRows(t, c.Differences(Target{}), "labelled-object", "security: lost")
}

func TestNoStepSwitchesOnConfigThatIstiodIgnores(t *testing.T) {
	c := withIstiod()
	c.objects = []object{policy("live", "default"), policy("tagged", "stable"), policy("lost", "typo")}
	plan := mustPlan(t, c)
	wantCommands(t, plan, "authorizationpolicies", "kubectl label -n shop authorizationpolicies.security.istio.io/live istio.io/rev-")
	wantRows(t, plan.Remaining, "labelled-object", "security: tagged", "security: lost")
}

func TestGatewaysAreFoundByTheirControllers(t *testing.T) {
	c := withIstiod()
	c.objects = []object{
		gatewayClass("internal", "istio.io/gateway-controller"), gateway("door", "internal", ""),
		gatewayClass("istio-like", "example.com/other"), gateway("foreign", "istio-like", ""),
		gatewayClass("istio-remote", "istio.io/unmanaged-gateway"), gateway("remote", "istio-remote", ""),
		gateway("waypoint", "istio-waypoint", ""),
	}
	wantRows(t, c.Differences(Target{}), "gateway", "door", "waypoint", "remote")
	plan := mustPlan(t, c)
	wantRows(t, plan.Remaining, "gateway", "remote")
	wantCommands(t, plan, "gateways.",
		"kubectl label -n edge gateways.gateway.networking.k8s.io/door istio.io/rev=fairway --overwrite",
		"kubectl label -n edge gateways.gateway.networking.k8s.io/waypoint istio.io/rev=fairway --overwrite")
}

func TestAGatewayThatFairwayFailedToTakeOverIsReported(t *testing.T) {
	c := withIstiod(installed("fairway", "fairway"))
	c.objects = []object{gateway("stuck", "istio", "fairway"), gateway("waiting", "istio", "")}
	for _, o := range c.objects {
		c.workloads = append(c.workloads, &workload{
			ref: registry.Ref{Kind: "Deployment", Namespace: "edge", Name: o.ref.Name + "-istio"}, ofGateway: true,
			template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{gatewaystate.NameLabel: o.ref.Name}},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: capture.ProxyContainer, Args: []string{"proxy", "router"}}}},
			},
		})
	}
	wantRows(t, c.Differences(Target{}), "gateway", "security: stuck-istio", "waiting")
}

func TestZtunnelIsNotTakenForIstiosProxy(t *testing.T) {
	c := withIstiod()
	for _, role := range []string{"ztunnel", "router"} {
		c.workloads = append(c.workloads, &workload{
			ref:      registry.Ref{Kind: "DaemonSet", Namespace: system, Name: role},
			template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: capture.ProxyContainer, Args: []string{"proxy", role}}}}},
		})
	}
	wantRows(t, c.Differences(Target{}), "istio-proxy", "security: router")
}

func TestAmbientModeIsTurnedOffOnlyWhereNoZtunnelIsMeantToRun(t *testing.T) {
	agent := func(args ...string) *appsv1.DaemonSet {
		d := new(appsv1.DaemonSet)
		d.Spec.Template.Spec.Containers = []corev1.Container{{Args: args}}
		return d
	}
	for name, want := range map[string]struct {
		nodes              nodeAgents
		off, startsZtunnel bool
	}{
		"no ztunnel":                  {nodes: nodeAgents{seen: true}, off: true},
		"DaemonSets that are unknown": {},
		"an agent that has it off":    {nodes: nodeAgents{seen: true, agent: agent("--ambient=false")}, off: true},
		"between two ztunnels":        {nodes: nodeAgents{seen: true, agent: agent()}, startsZtunnel: true},
		"the same, with istio-cni":    {nodes: nodeAgents{seen: true, agent: agent(), istioCNI: &appsv1.DaemonSet{ObjectMeta: released("cni", "cni")}}, startsZtunnel: true},
	} {
		c := withIstiod(installed("fairway", "fairway"))
		c.nodes, c.namespaces["media"] = want.nodes, registry.Labels{capture.DataplaneModeLabel: capture.DataplaneAmbient}
		plan := mustPlan(t, c)
		starts := slices.ContainsFunc(plan.Steps, func(s Step) bool { return strings.Contains(strings.Join(s.Commands, " "), "ztunnel.enabled=true") })
		if want.nodes.istioCNI != nil {
			wantCommands(t, plan, "uninstall cni", "helm uninstall cni -n istio-system --wait")
		}
		if remains := slices.ContainsFunc(plan.Remaining, func(d difference.Difference) bool { return d.ID == "ambient-without-ztunnel" }); remains == want.nodes.seen {
			t.Errorf("%s: that the pods have no ztunnel is left to the user: %t", name, remains)
		}
		if off := plan.Values.Ambient.Enabled != nil; off != want.off || starts != want.startsZtunnel {
			t.Errorf("%s: ambient mode is turned off: %t; a step starts ztunnel: %t", name, off, starts)
		}
	}
}

func TestInjectionOfUnlabelledNamespacesIsLeftToTheUser(t *testing.T) {
	c := withIstiod()
	wantRows(t, mustPlan(t, c).Remaining, "injection-policy")
	c.istiods[0].hooks = hooks{{labels.Everything(), labels.Everything()}}
	wantRows(t, mustPlan(t, c).Remaining, "injection-policy", "security: istiod")

	c.injectorsSeen, c.istiods[0].hooks, c.istiods[0].injector = false, nil, new(injector)
	c.istiods[0].injector.SidecarInjectorWebhook.EnableNamespacesByDefault = true
	wantRows(t, mustPlan(t, c).Remaining, "injection-policy", "security: istiod")
}

func TestAnInstalledFairwayIsNeverRenamed(t *testing.T) {
	c := withIstiod(installed("fairway", ""))
	c.objects = []object{policy("live", "default")}
	plan := mustPlan(t, c)
	wantCommands(t, plan, chartPath,
		"helm install fairway-fairway manifests/fairway -n istio-system -f values.yaml --wait",
		"helm upgrade fairway-fairway manifests/fairway -n istio-system --reuse-values --set-string 'revisionTags={stable},takeTagsFrom=default' --wait")
	wantCommands(t, plan, "authorizationpolicies", "kubectl label -n shop authorizationpolicies.security.istio.io/live istio.io/rev-")

	c.fairways = append(c.fairways, installed("fairway-fairway", "fairway"))
	wantCommands(t, mustPlan(t, c), "-f ", "helm upgrade fairway-fairway manifests/fairway -n istio-system --reuse-values -f values.yaml --wait")
}

func TestIstiodsNamesAlwaysHaveAWebhook(t *testing.T) {
	c := withIstiod(installed("fairway", "fairway"))
	c.istiods[0].deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"istio": "pilot"}}
	last := []string{
		"kubectl scale -n istio-system deployment/istiod --replicas=0",
		"kubectl wait -n istio-system pod -l istio=pilot --for=delete --timeout=2m",
		"helm upgrade fairway manifests/fairway -n istio-system --reuse-values --set-string 'revisionTags={default,stable},takeTagsFrom=default' --wait",
		"kubectl delete mutatingwebhookconfiguration istio-sidecar-injector",
		"helm uninstall istiod -n istio-system --wait",
	}
	afterTheCheck := func() Plan {
		steps := mustPlan(t, c).Steps
		return Plan{Steps: steps[1+slices.IndexFunc(steps, func(s Step) bool { return strings.HasPrefix(s.Title, "See that") }):]}
	}
	wantCommands(t, afterTheCheck(), "", last...)
	c.istiods[0].deployment.Spec.Replicas = new(int32)
	wantCommands(t, afterTheCheck(), "", last[2:]...)
}

func TestALabelIsJudgedBeforeAnythingIsInstalled(t *testing.T) {
	c := &Cluster{deploymentsSeen: true, objects: []object{policy("plain", "default"), policy("planned", "blue")}}
	wantRows(t, c.Differences(Target{}), "labelled-object", "security: planned")
	wantRows(t, c.Differences(Target{Revision: "blue"}), "labelled-object", "security: plain")
}

func TestANamespaceThatAsksForSidecarsIsNotExcluded(t *testing.T) {
	c := withIstiod()
	c.nodes.cniSettings = map[string]string{"EXCLUDE_NAMESPACES": "istio-system,labelled,plain"}
	c.namespaces["labelled"] = registry.Labels{injectionLabel: "enabled"}
	c.workloads = []*workload{{
		ref:      registry.Ref{Kind: "Deployment", Namespace: system, Name: "moved-gateway"},
		template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{revisionLabel: "fairway"}}},
	}}
	if got := mustPlan(t, c).Values.ExcludeNamespaces; !slices.Equal(got, []string{"kube-system", "plain"}) {
		t.Errorf("it excludes %q", got)
	}
}

func TestAReleaseIsUninstalledOnceAndNotBeforeItsIstiod(t *testing.T) {
	for _, releases := range []struct {
		cni, ztunnel string
		want         []string
	}{
		{"cni", "ztunnel", []string{"cni", "ztunnel", "istiod"}},
		{"nodes", "nodes", []string{"nodes", "istiod"}},
		{"istiod", "istiod", []string{"istiod"}},
		{"istiod", "", []string{"istiod"}},
	} {
		c := withIstiod()
		c.nodes.istioCNI = &appsv1.DaemonSet{ObjectMeta: released("istio-cni-node", releases.cni)}
		if releases.ztunnel != "" {
			c.nodes.istioZtunnel = &appsv1.DaemonSet{ObjectMeta: released("ztunnel", releases.ztunnel)}
		}
		var want []string
		for _, release := range releases.want {
			want = append(want, "helm uninstall "+release+" -n istio-system --wait")
		}
		plan := mustPlan(t, c)
		wantCommands(t, plan, "uninstall", want...)
		noted := slices.ContainsFunc(plan.Steps, func(s Step) bool { return strings.Contains(s.Note, "has no DaemonSet ztunnel") })
		if noted != (releases.ztunnel == "istiod") {
			t.Errorf("with %+v, the steps are %+v", releases, plan.Steps)
		}
	}
}
