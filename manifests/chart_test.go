package manifests

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const withZtunnel = "--set=ztunnel.enabled=true"

func controlPlane(t *testing.T, args ...string) corev1.PodSpec {
	t.Helper()
	return render[*appsv1.Deployment](t, args...)["fairway"].Spec.Template.Spec
}

func requireArgs(t *testing.T, container corev1.Container, want ...string) {
	t.Helper()
	for _, arg := range want {
		if !slices.Contains(container.Args, arg) {
			t.Errorf("%s lacks %s among %q", container.Name, arg, container.Args)
		}
	}
}

func TestDefaultsNameTheBuiltImages(t *testing.T) {
	discovery := controlPlane(t).Containers[0]
	daemonSets := render[*appsv1.DaemonSet](t)
	agent := daemonSets["fairway-node"].Spec.Template.Spec.Containers[0]
	for image, container := range map[string]corev1.Container{release.ControlPlaneImage: discovery, release.NodeAgentImage: agent} {
		if container.Image != image || container.ImagePullPolicy != corev1.PullIfNotPresent {
			t.Errorf("%s runs %s with %s, want %s if not present", container.Name, container.Image, container.ImagePullPolicy, image)
		}
	}
	requireArgs(t, discovery, "--agentImage="+release.ControlPlaneImage, "--envoyImage="+release.EnvoyImage)
	requireArgs(t, agent, "--ambient=true")
	if daemonSets["ztunnel"] != nil {
		t.Error("ztunnel runs without being asked for")
	}
}

func TestRBACHasNoWildcardAndKeepsSecretsAndDeletesApart(t *testing.T) {
	check := func(role string, rules []rbacv1.PolicyRule, forbidden ...string) {
		for _, rule := range rules {
			for _, word := range slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs, rule.ResourceNames, rule.NonResourceURLs) {
				if strings.Contains(word, "*") || slices.Contains(forbidden, word) {
					t.Errorf("%s grants %q in %v", role, word, rule)
				}
			}
		}
	}
	for name, role := range render[*rbacv1.ClusterRole](t, withZtunnel) {
		check(name, role.Rules, "serviceaccounts/token", "impersonate", "escalate", "bind")
		if name != "fairway-credentials" {
			check(name, role.Rules, "secrets")
		}
		if name != "fairway-deployer" {
			check(name, role.Rules, "delete")
		}
	}
	for name, role := range render[*rbacv1.Role](t, withZtunnel) {
		check(name, role.Rules, "delete", "impersonate", "escalate", "bind")
	}
}

func TestGatewayRightsAreBoundOnlyWhereTheValuesSay(t *testing.T) {
	for value, role := range map[string]string{"secretNamespaces": "fairway-credentials", "deployNamespaces": "fairway-deployer"} {
		for namespaces, want := range map[string]string{`["*"]`: "everywhere", `["shop"]`: "shop", `[]`: "", `null`: ""} {
			set, got := "--set-json=gateways."+value+"="+namespaces, ""
			if render[*rbacv1.ClusterRoleBinding](t, set)[role] != nil {
				got = "everywhere"
			}
			if binding := render[*rbacv1.RoleBinding](t, set)[role]; binding != nil {
				got += binding.Namespace
			}
			if got != want {
				t.Errorf("with %s, %s is bound in %q, want %q", set, role, got, want)
			}
		}
	}
}

func TestIngressGatewayIsOptionalAndHasNoAPIToken(t *testing.T) {
	if render[*appsv1.Deployment](t)["istio-ingressgateway"] != nil {
		t.Error("the ingress gateway runs without being asked for")
	}
	pod := render[*appsv1.Deployment](t, "--set=ingressGateway.enabled=true")["istio-ingressgateway"].Spec.Template.Spec
	requireArgs(t, pod.Containers[0], "--router", "--maxHeap=805306368")
	if *pod.AutomountServiceAccountToken {
		t.Error("its pods could list the CA's Secret")
	}
}

func TestIngressGatewayGetsTheProxySettings(t *testing.T) {
	values := "--values=" + harness.WriteFile(t, "values.yaml", `
meshConfig: {defaultConfig: {proxyStatsMatcher: {inclusionRegexps: [a$]}}}
ingressGateway: {enabled: true, podAnnotations: {proxy.istio.io/config: "concurrency: 4"}}`)
	pod := render[*appsv1.Deployment](t, values)["istio-ingressgateway"].Spec.Template.Spec
	requireArgs(t, pod.Containers[0], `--defaultConfig={"proxyStatsMatcher":{"inclusionRegexps":["a$$"]}}`, "--proxyConfig=concurrency: 4")
}

func TestPlaintextXDSIsOff(t *testing.T) {
	requireArgs(t, controlPlane(t).Containers[0], "--grpcAddr=")
	var ports []int32
	for _, port := range render[*corev1.Service](t)["fairway"].Spec.Ports {
		ports = append(ports, port.Port)
	}
	if diff := cmp.Diff([]int32{15012, 443, 15014}, ports); diff != "" {
		t.Errorf("the Service's ports (-want +got):\n%s", diff)
	}
}

func TestNoContainerIsPrivilegedOrWritesItsRoot(t *testing.T) {
	pod := controlPlane(t)
	if !*pod.SecurityContext.RunAsNonRoot {
		t.Error("the control plane may run as root")
	}
	containers := pod.Containers
	for _, daemonSet := range render[*appsv1.DaemonSet](t, withZtunnel) {
		containers = append(containers, daemonSet.Spec.Template.Spec.Containers...)
	}
	for _, container := range containers {
		context := container.SecurityContext
		if context.Privileged != nil || !*context.ReadOnlyRootFilesystem || !slices.Contains(context.Capabilities.Drop, "ALL") {
			t.Errorf("%s has %v", container.Name, context)
		}
	}
}

func TestDrainDoesNotHangOnASingleReplica(t *testing.T) {
	budget := render[*policyv1.PodDisruptionBudget](t, "--set=controlPlane.replicas=1")["fairway"].Spec
	if budget.MinAvailable != nil || budget.MaxUnavailable.IntValue() != 1 {
		t.Errorf("the budget does not allow exactly one eviction: %v", budget)
	}
}

func TestEveryKindThatIsReadGoesToOneValidatingWebhook(t *testing.T) {
	policies := map[string][]admissionv1.FailurePolicyType{}
	for _, webhook := range render[*admissionv1.ValidatingWebhookConfiguration](t)["fairway"].Webhooks {
		for _, rule := range webhook.Rules {
			for _, resource := range rule.Resources {
				name := resource + "." + rule.APIGroups[0]
				policies[name] = append(policies[name], *webhook.FailurePolicy)
			}
		}
	}
	table, err := os.ReadFile("fairway/files/kinds.yaml")
	harness.Must(t, err)
	var groups map[string]struct{ Read []string }
	harness.Must(t, yaml.Unmarshal(table, &groups))
	for group, kinds := range groups {
		for _, resource := range kinds.Read {
			if got := policies[resource+"."+group]; len(got) != 1 {
				t.Errorf("%s.%s goes to %d webhooks", resource, group, len(got))
			}
		}
	}
	for name, want := range map[string]admissionv1.FailurePolicyType{
		"telemetries.telemetry.istio.io":       admissionv1.Fail,
		"envoyfilters.networking.istio.io":     admissionv1.Ignore,
		"httproutes.gateway.networking.k8s.io": admissionv1.Ignore,
	} {
		if !slices.Contains(policies[name], want) {
			t.Errorf("while Fairway is down, %s has the policy %v, want %s", name, policies[name], want)
		}
	}
}

func TestValuesReachThePods(t *testing.T) {
	values := "--values=" + harness.WriteFile(t, "values.yaml", `
registry: registry.example.com/mesh/
tag: "2"
imagePullSecrets: [a, b]
excludeNamespaces: []
controlPlane:
  replicas: null
  priorityClassName: ""
  podAnnotations: {prometheus.io/scrape: "false"}
  extraArgs: ["--tlsNames=a: b"]
  extraEnv: [{name: TOKEN, value: x}]
  extraVolumes: [{name: extra, emptyDir: {}}]
  extraVolumeMounts: [{name: extra, mountPath: /extra}]
sidecar: {resources: {requests: {cpu: 0.5}, limits: null}}
node: {cniBinDir: /home/kubernetes/bin}`)
	deployment := render[*appsv1.Deployment](t, values)["fairway"].Spec
	pod := deployment.Template.Spec
	requireArgs(t, pod.Containers[0], "--agentImage=registry.example.com/mesh/fairway:2", "--imagePullSecrets=a,b",
		"--sidecarRequests=cpu=0.5,memory=128Mi", "--sidecarLimits=", "--tlsNames=a: b")
	if deployment.Replicas != nil || deployment.Template.Annotations["prometheus.io/scrape"] != "false" ||
		len(pod.ImagePullSecrets) != 2 || len(pod.Volumes) != 2 || len(pod.Containers[0].VolumeMounts) != 2 || len(pod.Containers[0].Env) != 2 {
		t.Errorf("deployment: %v", deployment)
	}
	node := render[*appsv1.DaemonSet](t, values)["fairway-node"].Spec.Template.Spec
	requireArgs(t, node.Containers[0], "--cniBinDir=/home/kubernetes/bin", "--excludeNamespaces=")
	if path := node.Volumes[0].HostPath.Path; path != "/home/kubernetes/bin" || node.Containers[0].VolumeMounts[0].MountPath != path {
		t.Errorf("volumes %v are mounted as %v", node.Volumes, node.Containers[0].VolumeMounts)
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	for values, want := range map[string]string{
		"ztunel.enabled=true":     "ztunel",
		"controlPlane.replica=3":  "replica",
		"controlPlane.replicas=0": "replicas",
		"revision=1.2":            "revision",
		"revision=node":           "revision",
		"controlPlane.enabled=false,ztunnel.enabled=true": "ztunnel.revision",
		"node.cniBinDir=bin":                              "cniBinDir",
		"ztunnel.enabled=true,ambient.enabled=false":      "needs ambient.enabled",
	} {
		_, err := template(t, "--set="+values)
		if err == nil {
			t.Errorf("%s was accepted", values)
		} else if _, message, _ := strings.Cut(err.Error(), "\n"); !strings.Contains(message, want) {
			t.Errorf("%s: want %q in %q", values, want, message)
		}
	}
}

// The values of release 0.1.0 lack the key, as a null removes it here.
func TestSidecarsAreLazyUnlessTheValuesSayFalse(t *testing.T) {
	for value, off := range map[string]bool{"true": false, "null": false, "false": true} {
		if args := controlPlane(t, "--set=sidecar.lazy="+value).Containers[0].Args; slices.Contains(args, "--sidecarLazy=false") != off {
			t.Errorf("sidecar.lazy=%s gives %q", value, args)
		}
	}
}
