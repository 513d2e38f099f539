package inject

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
)

const asGateway = "metadata: {annotations: {inject.istio.io/templates: gateway}}\n"

func gateway(t *testing.T, text string) (corev1.Pod, corev1.Container) {
	t.Helper()
	pod, result, err := run(t, settings(), text)
	if err != nil || result.Warnings != nil {
		t.Fatalf("error %v, warnings %q", err, result.Warnings)
	}
	return pod, pod.Spec.Containers[0]
}

func TestGatewayKeepsWhatItsContainerSays(t *testing.T) {
	pod, proxy := gateway(t, asGateway+`
spec:
  terminationGracePeriodSeconds: 60
  securityContext: {runAsUser: 1000}
  containers:
  - name: istio-proxy
    image: auto
    imagePullPolicy: Always
    ports: [{containerPort: 8080}]
    resources: {limits: {memory: 400Mi}}
    securityContext: {readOnlyRootFilesystem: false}
    lifecycle: {preStop: {sleep: {seconds: 9}}}`)
	for _, arg := range []string{"--router", "--minDrain=5s", "--maxDrain=58s", "--maxHeap=314572800", "--concurrency=0"} {
		if !slices.Contains(proxy.Args, arg) {
			t.Errorf("no %s among %q", arg, proxy.Args)
		}
	}
	security := proxy.SecurityContext
	if proxy.Image != "envoy" || proxy.ImagePullPolicy != corev1.PullIfNotPresent || proxy.Ports[0].ContainerPort != 8080 || proxy.Lifecycle.PreStop.Sleep == nil ||
		proxy.RestartPolicy != nil || *security.RunAsUser != 1000 || *security.ReadOnlyRootFilesystem || security.SeccompProfile == nil {
		t.Errorf("the container is %v", &proxy)
	}
	if !slices.Equal(pod.Spec.SecurityContext.Sysctls, []corev1.Sysctl{lowPorts}) || !slices.Equal(names(pod.Spec.InitContainers), []string{installContainer}) {
		t.Errorf("the pod is %v", &pod.Spec)
	}
	if pod.Annotations[capture.InterceptionMode] != "NONE" || pod.Labels[capture.TLSModeLabel] != "" {
		t.Errorf("the pod would be taken for a sidecar's: %v", &pod.ObjectMeta)
	}
}

func TestCopyOfAGatewayIsNotCaptured(t *testing.T) {
	original, _ := gateway(t, asGateway+"spec: {containers: [{name: istio-proxy}]}")
	text, err := json.Marshal(corev1.Pod{Spec: original.Spec})
	must(t, err)
	copied, _ := gateway(t, string(text))
	delete(original.Annotations, capture.TemplatesAnnotation)
	forgetScrape(original)
	if diff := cmp.Diff(original, copied); diff != "" {
		t.Error(diff)
	}
}

func TestGatewayOnTheHostsNetworkSetsNoSysctl(t *testing.T) {
	pod, proxy := gateway(t, asGateway+"spec: {hostNetwork: true, containers: [{name: istio-proxy, image: auto}]}")
	if proxy.Image != "envoy" || pod.Spec.SecurityContext != nil {
		t.Errorf("the pod is %v", &pod.Spec)
	}
}

func TestGatewayTellsIstioCNIToPassItOver(t *testing.T) {
	if _, proxy := gateway(t, asGateway+"spec: {containers: [{name: istio-proxy, image: auto}]}"); !slices.Contains(proxy.Env, disableEnvoy) {
		t.Errorf("its environment is %v", proxy.Env)
	}
}

func TestGatewayNeedsItsContainer(t *testing.T) {
	if _, _, err := run(t, settings(), asGateway+plainSpec); err == nil || !strings.Contains(err.Error(), "needs a container named istio-proxy") {
		t.Errorf("error = %v", err)
	}
}

func TestGatewayPodIsTunedButRunsOnlyOurImages(t *testing.T) {
	spec, warnings, err := settings().GatewayPod(map[string]string{
		"sidecar.istio.io/proxyCPU":   "3",
		"sidecar.istio.io/proxyImage": "other",
		"sidecar.istio.io/userVolume": `[{name: keys, secret: {secretName: keys}}]`,
		capture.ProxyConfigAnnotation: "terminationDrainDuration: 20s",
	})
	must(t, err)
	proxy := spec.Containers[0]
	if proxy.Resources.Requests.Cpu().Value() != 3 || !slices.Contains(proxy.Args, "--minDrain=20s") {
		t.Errorf("it is not tuned: %v", &proxy)
	}
	if proxy.Image != "envoy" || slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil }) || len(warnings) != 2 {
		t.Errorf("warnings %q, pod %v", warnings, &spec)
	}
}

func TestGatewayPodOutlastsItsDrain(t *testing.T) {
	spec, _, err := settings().GatewayPod(map[string]string{capture.ProxyConfigAnnotation: "terminationDrainDuration: 120s"})
	must(t, err)
	if grace := spec.TerminationGracePeriodSeconds; grace == nil || *grace <= 120 {
		t.Errorf("the kubelet would end the drain: %v", &spec)
	}
}
