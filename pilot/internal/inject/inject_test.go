package inject

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/probe"
)

const plainSpec = "spec: {containers: [{name: app}]}"

func settings() Settings {
	return Settings{
		AgentImage: "fairway", EnvoyImage: "envoy", PullPolicy: corev1.PullIfNotPresent, DNSCapture: true,
		DiscoveryAddr: "fairway.istio-system.svc:15012", RootConfigMap: "istio-ca-root-cert", Domain: "cluster.local",
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"memory": resource.MustParse("1Gi")}},
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, s Settings, text string) (corev1.Pod, Result, error) {
	t.Helper()
	object, err := yaml.YAMLToJSON([]byte(text))
	must(t, err)
	result, refusal := s.Pod(object)
	object, err = result.Patch.Apply(object)
	must(t, err)
	var pod corev1.Pod
	must(t, json.Unmarshal(object, &pod))
	return pod, result, refusal
}

func injected(t *testing.T, text string) (pod corev1.Pod, proxy corev1.Container) {
	t.Helper()
	pod, result, err := run(t, settings(), text)
	if err != nil || result.Warnings != nil || len(pod.Spec.InitContainers) < 2 {
		t.Fatalf("error %v, warnings %q, pod %v", err, result.Warnings, pod)
	}
	return pod, pod.Spec.InitContainers[1]
}

func annotated(name, value string) string {
	quoted, _ := json.Marshal(value)
	return "metadata: {annotations: {" + name + ": " + string(quoted) + "}}\n" + plainSpec
}

func names(containers []corev1.Container) (all []string) {
	for _, c := range containers {
		all = append(all, c.Name)
	}
	return all
}

func variable(c corev1.Container, name string) string {
	if i := slices.IndexFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return c.Env[i].Value
	}
	return ""
}

func TestWhichPodsGetASidecar(t *testing.T) {
	for pod, want := range map[string]bool{
		plainSpec: true,
		"metadata: {labels: {sidecar.istio.io/inject: 'false'}}\n" + plainSpec:                                                 false,
		annotated(capture.InjectKey, "false"):                                                                                  false,
		"metadata: {labels: {sidecar.istio.io/inject: 'true'}, annotations: {sidecar.istio.io/inject: 'false'}}\n" + plainSpec: true,
		annotated(capture.StatusAnnotation, "copied from another pod"):                                                         true,
		"spec: {hostNetwork: true, containers: [{name: app}]}":                                                                 false,
		"spec: {os: {name: windows}, containers: [{name: app}]}":                                                               false,
	} {
		got, result, err := run(t, settings(), pod)
		if err != nil || slices.Contains(names(got.Spec.InitContainers), capture.ProxyContainer) != want || !want && result.Patch != nil {
			t.Errorf("%s: want a sidecar %v, got %v, %v", pod, want, result.Patch, err)
		}
	}
}

func TestCopyOfInjectedPodOnlyGetsItsMarksBack(t *testing.T) {
	original, _ := injected(t, plainSpec)
	text, err := json.Marshal(corev1.Pod{Spec: original.Spec})
	must(t, err)
	copied, _ := injected(t, string(text))
	forgetScrape(original)
	delete(original.Labels, capture.TunnelLabel) // nothing says how old the copy's agent is
	if diff := cmp.Diff(original, copied); diff != "" {
		t.Error(diff)
	}
}

func TestPodKeepsItsOwnTLSMode(t *testing.T) {
	pod, _ := injected(t, "metadata: {labels: {security.istio.io/tlsMode: disabled}}\n"+plainSpec)
	if got := pod.Labels[capture.TLSModeLabel]; got != "disabled" {
		t.Errorf("tlsMode is %q", got)
	}
	if got, set := pod.Labels[capture.TunnelLabel]; set {
		t.Errorf("a pod without mutual TLS has the tunnel %q", got)
	}
}

func TestPodCanDeclineTunnels(t *testing.T) {
	pod, _ := injected(t, "metadata: {labels: {networking.istio.io/tunnel: none}}\n"+plainSpec)
	if got := pod.Labels[capture.TunnelLabel]; got != "none" {
		t.Errorf("the tunnel is %q", got)
	}
}

func TestAnnotationsAdjustTheSidecar(t *testing.T) {
	pod, proxy := injected(t, `
metadata:
  annotations:
    sidecar.istio.io/proxyImage: other
    sidecar.istio.io/proxyCPU: 250m
    sidecar.istio.io/proxyMemoryLimit: 2Gi
    sidecar.istio.io/logLevel: debug
    sidecar.istio.io/userVolume: '{"certs": {"secret": {"secretName": "db"}}}'
    sidecar.istio.io/userVolumeMount: '[{"name": "certs", "mountPath": "/certs"}]'
    traffic.sidecar.istio.io/excludeInboundPorts: "22"
    proxy.istio.io/config: |
      concurrency: 4
      terminationDrainDuration: 1m
      holdApplicationUntilProxyStarts: true
      proxyMetadata: {ISTIO_META_DNS_CAPTURE: "false"}
`+plainSpec)
	for _, arg := range []string{"--envoyLogLevel=debug", "--concurrency=4", "--maxDrain=1m0s", "--dnsCapture=false"} {
		if !slices.Contains(proxy.Args, arg) {
			t.Errorf("no %s in %q", arg, proxy.Args)
		}
	}
	volume := pod.Spec.Volumes[len(pod.Spec.Volumes)-1]
	got := []string{proxy.Image, proxy.Resources.Requests.Cpu().String(), proxy.Resources.Limits.Memory().String(),
		variable(proxy, capture.DNSCaptureEnv), volume.Name, volume.Secret.SecretName}
	if diff := cmp.Diff([]string{"other", "250m", "2Gi", "false", "certs", "db"}, got); diff != "" {
		t.Error(diff)
	}
	if !slices.ContainsFunc(proxy.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == "certs" && m.MountPath == "/certs" }) {
		t.Errorf("mounts: %v", proxy.VolumeMounts)
	}
}

func TestContainerNamedLikeTheSidecarAdjustsIt(t *testing.T) {
	const override = "{name: istio-proxy, image: auto, env: [{name: SSL_CERT_FILE, value: /ca}], resources: {limits: {cpu: 3}}}"
	const app = "{name: app, readinessProbe: {tcpSocket: {port: 80}}}"
	for _, spec := range []string{
		"spec: {containers: [" + override + ", " + app + "]}",
		"spec: {initContainers: [" + override + "], containers: [" + app + "]}",
	} {
		pod, proxy := injected(t, spec)
		got := slices.Concat(names(pod.Spec.InitContainers), names(pod.Spec.Containers), []string{
			proxy.Image, variable(proxy, "SSL_CERT_FILE"), proxy.Resources.Limits.Cpu().String(), pod.Spec.Containers[0].ReadinessProbe.HTTPGet.Path,
		})
		if diff := cmp.Diff([]string{"istio-validation", "istio-proxy", "app", "envoy", "/ca", "3", "/app-health/app/readyz"}, got); diff != "" {
			t.Errorf("%s:\n%s", spec, diff)
		}
	}
}

func TestOnePodsChoicesDoNotReachTheNext(t *testing.T) {
	s := settings()
	first, result, err := run(t, s, annotated("sidecar.istio.io/proxyMemory", "4Gi"))
	must(t, err)
	if got := first.Spec.InitContainers[1].Resources.Limits.Memory().String(); got != "4Gi" || len(result.Warnings) != 1 {
		t.Errorf("the limit is %s, with warnings %q", got, result.Warnings)
	}
	if diff := cmp.Diff(settings(), s); diff != "" {
		t.Error(diff)
	}
}

func TestPullSecretsAreAddedOnce(t *testing.T) {
	s := settings()
	s.PullSecrets = []string{"shared", "mesh"}
	pod, _, err := run(t, s, "spec: {imagePullSecrets: [{name: shared}], containers: [{name: app}]}")
	must(t, err)
	if diff := cmp.Diff([]corev1.LocalObjectReference{{Name: "shared"}, {Name: "mesh"}}, pod.Spec.ImagePullSecrets); diff != "" {
		t.Error(diff)
	}
}

func TestBadAnnotationsAreRefusedByName(t *testing.T) {
	for _, c := range [][3]string{
		{"sidecar.istio.io/proxyCPU", "lots", "want a quantity"},
		{"sidecar.istio.io/logLevel", "loud", "want one of"},
		{"sidecar.istio.io/userVolume", `[{"title": "a"}]`, "title"},
		{"sidecar.istio.io/rewriteAppHTTPProbers", "maybe", "true or false"},
		{"inject.istio.io/templates", "waypoint", "sidecar, grpc-agent or gateway"},
		{capture.ProxyConfigAnnotation, "concurrency: many", "concurrency"},
		{capture.ProxyConfigAnnotation, "terminationDrainDuration: -1s", "0s or more"},
		{capture.InterceptionMode, "TPROXY", "only REDIRECT"},
		{capture.ExcludeInboundPorts, "http", "want a port"},
		{capture.ExcludeInterfaces, "lo", "captured"},
		{capture.ExcludeOutboundPorts, "15002", "captured"},
	} {
		_, result, err := run(t, settings(), annotated(c[0], c[1]))
		if err == nil || !strings.Contains(err.Error(), c[0]) || !strings.Contains(err.Error(), c[2]) || result.Patch != nil {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestWhatHasNoEffectIsReported(t *testing.T) {
	for pod, want := range map[string]string{
		annotated("sidecar.istio.io/bootstrapOverride", "x"):                               "bootstrapOverride is not implemented",
		annotated(capture.ProxyConfigAnnotation, "statusPort: 1"):                          "statusPort: is not implemented",
		annotated(capture.ProxyConfigAnnotation, "concurency: 1"):                          "concurency",
		annotated(capture.ProxyConfigAnnotation, "proxyMetadata: {ISTIO_META_A: b}"):       "proxyMetadata.ISTIO_META_A",
		"spec: {securityContext: {runAsUser: 1337}, containers: [{name: app}]}":            "bypasses the mesh",
		"spec: {containers: [{name: app}, {name: istio-proxy, image: auto, args: [--x]}]}": "only image, resources",
	} {
		_, result, err := run(t, settings(), pod)
		if err != nil || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], want) {
			t.Errorf("%s: got %q, %v", pod, result.Warnings, err)
		}
	}
}

func TestProbesThatDoNotCallThePodAreLeftAlone(t *testing.T) {
	for _, text := range []string{
		"spec: {containers: [{name: app, readinessProbe: {exec: {command: ['true']}}}]}",
		"spec: {containers: [{name: app, readinessProbe: {httpGet: {host: db, port: 80}}}]}",
		"spec: {containers: [{name: app, readinessProbe: {tcpSocket: {port: undeclared}}}]}",
		"metadata: {annotations: {sidecar.istio.io/rewriteAppHTTPProbers: 'false'}}\nspec: {containers: [{name: app, readinessProbe: {tcpSocket: {port: 80}}}]}",
	} {
		var before corev1.Pod
		must(t, yaml.Unmarshal([]byte(text), &before))
		after, proxy := injected(t, text)
		if diff := cmp.Diff(before.Spec.Containers, after.Spec.Containers); diff != "" || variable(proxy, probe.Variable) != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

func TestTheAgentGetsAProbesProtocolAndTheKubeletDoesNot(t *testing.T) {
	pod, proxy := injected(t, "spec: {containers: [{name: app, livenessProbe: {httpGet: {port: 80, protocol: HTTP2}}, readinessProbe: {grpc: {port: 81, mode: TLS}}}]}")
	table := variable(proxy, probe.Variable)
	if !strings.Contains(table, `"protocol":"HTTP2"`) || !strings.Contains(table, `"mode":"TLS"`) || pod.Spec.Containers[0].LivenessProbe.HTTPGet.Protocol != nil {
		t.Errorf("the agent gets %s, and the kubelet %v", table, pod.Spec.Containers[0].LivenessProbe)
	}
}

func TestProbeSurvivesTheKubeletsVariableExpansion(t *testing.T) {
	_, proxy := injected(t, "spec: {containers: [{name: app, livenessProbe: {httpGet: {path: '/$(POD_NAME)/$$', port: 80}}}]}")
	text := variable(proxy, probe.Variable)
	table, err := probe.ParseTable(text)
	must(t, err)
	if got := table["/app-health/app/livez"].HTTPGet.Path; got != "/$(POD_NAME)/$$" || strings.Contains(text, "$") {
		t.Errorf("got path %q from %s", got, text)
	}
}

func TestAPodOverridesWhetherItsSidecarIsLazy(t *testing.T) {
	for _, byDefault := range []bool{false, true} {
		s := settings()
		s.Lazy = byDefault
		for text, want := range map[string]bool{
			plainSpec: byDefault, annotated(lazyAnnotation, "true"): true, annotated(lazyAnnotation, "false"): false,
			annotated(capture.TemplatesAnnotation, "grpc-agent"): false,
		} {
			pod, _, err := run(t, s, text)
			must(t, err)
			proxy := pod.Spec.InitContainers[len(pod.Spec.InitContainers)-1]
			if slices.Contains(proxy.Args, "--lazy") != want {
				t.Errorf("with the default %t, %s gets %q", byDefault, text, proxy.Args)
			}
		}
	}
	if _, _, err := run(t, settings(), annotated(lazyAnnotation, "maybe")); err == nil {
		t.Error("a value that is no boolean is accepted")
	}
}
