package mtls

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

const webhookConfigurations = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: fairway}
webhooks:
- name: inject.fairway.test
  clientConfig: {url: "https://%[1]s/inject"}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  namespaceSelector: {matchLabels: {istio-injection: enabled}}
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: fairway}
webhooks:
- name: validate.fairway.test
  clientConfig: {url: "https://%[1]s/validate"}
  rules: [{operations: [CREATE, UPDATE], apiGroups: [networking.istio.io, security.istio.io], apiVersions: ["*"], resources: ["*"]}]
  namespaceSelector: {matchLabels: {istio-injection: enabled}}
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
`

const restrictedPod = `
apiVersion: v1
kind: Pod
metadata: {name: %s, annotations: {%s}}
spec:
  serviceAccountName: default
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
  - name: app
    image: app
    readinessProbe: {tcpSocket: {port: 80}}
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`

func TestWebhooks(t *testing.T) {
	t.Parallel()
	api := cluster(t)
	home, namespace := api.Namespace(t), api.Namespace(t)
	m := startMesh(t, home, "--httpsAddr="+harness.Loopback(0), "--webhookConfig=fairway", "--rootOverlap=1s")
	configurations := fmt.Sprintf(webhookConfigurations, m.discovery.Address(t, "httpsAddr"))
	m.Apply(t, "", configurations)
	t.Cleanup(func() { m.Delete(t, "", configurations) })
	m.Apply(t, "", `{apiVersion: v1, kind: Namespace, metadata: {name: `+namespace+`,
		labels: {istio-injection: enabled, pod-security.kubernetes.io/enforce: restricted}}}`)

	// admit retries, since the API server takes a moment to act on a configuration.
	admit := func(t *testing.T, name, manifest string, want ...string) {
		t.Helper()
		harness.Eventually(t, "an injected pod", func() error {
			if err := m.TryApply(t.Context(), namespace, manifest); err != nil {
				return err
			}
			defer m.Delete(t, namespace, manifest)
			pod, err := m.Client.CoreV1().Pods(namespace).Get(t.Context(), name, metav1.GetOptions{})
			if err == nil && !slices.EqualFunc(pod.Spec.InitContainers, want, func(c corev1.Container, name string) bool { return c.Name == name }) {
				return fmt.Errorf("its init containers are %v", pod.Spec.InitContainers)
			}
			return err
		})
	}
	refuse := func(t *testing.T, manifest, want string) {
		t.Helper()
		harness.Eventually(t, "a refusal", func() error {
			err := m.TryApply(t.Context(), namespace, manifest)
			if err == nil {
				m.Delete(t, namespace, manifest)
				return errors.New("admitted")
			}
			if !strings.Contains(err.Error(), want) {
				return err
			}
			return nil
		})
	}
	web := fmt.Sprintf(restrictedPod, "web", "")

	t.Run("injected pods meet the restricted standard", func(t *testing.T) {
		admit(t, "web", web, "istio-validation", "istio-proxy")
		admit(t, "grpc", fmt.Sprintf(restrictedPod, "grpc", "inject.istio.io/templates: grpc-agent"), "istio-proxy")
	})
	t.Run("a pod from fairway inject is not injected again", func(t *testing.T) {
		admit(t, "web", harness.Fairway(t, "inject", "-f", harness.WriteFile(t, "pod.yaml", web)), "istio-validation", "istio-proxy")
	})
	t.Run("a ProxyConfig reaches new pods", func(t *testing.T) {
		m.Apply(t, namespace, "{apiVersion: networking.istio.io/v1beta1, kind: ProxyConfig, metadata: {name: all}, spec: {concurrency: 5}}")
		harness.Eventually(t, "a pod with its setting", func() error {
			m.Apply(t, namespace, web)
			defer m.Delete(t, namespace, web)
			pod, err := m.Client.CoreV1().Pods(namespace).Get(t.Context(), "web", metav1.GetOptions{})
			if err == nil && !slices.Contains(pod.Spec.InitContainers[1].Args, "--concurrency=5") {
				return fmt.Errorf("its agent has %q", pod.Spec.InitContainers[1].Args)
			}
			return err
		})
	})
	t.Run("a bad annotation is refused", func(t *testing.T) {
		refuse(t, fmt.Sprintf(restrictedPod, "bad", "traffic.sidecar.istio.io/excludeInboundPorts: http"), "want a port from 1 to 65535")
	})
	t.Run("invalid objects are refused", func(t *testing.T) {
		refuse(t, `{apiVersion: networking.istio.io/v1beta1, kind: ServiceEntry, metadata: {name: bad}, spec: {hosts: [a_!.test]}}`,
			`denied the request: spec.hosts[0]: "a_!.test"`)
		refuse(t, `{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: bad},
			spec: {hosts: [web], http: [{match: [{uri: {regex: "("}}], route: [{destination: {host: web}}]}]}}`,
			"denied the request: spec.http[0].match[0].uri.regex")
	})
	t.Run("a policy that its pods cannot enforce is admitted with a warning", func(t *testing.T) {
		const policy = `{"apiVersion": "security.istio.io/v1", "kind": "RequestAuthentication", "metadata": {"name": "tokens"},
			"spec": {"jwtRules": [{"issuer": "a", "jwks": "{\"keys\": [{\"kty\": \"oct\", \"k\": \"AA\"}]}"}]}}`
		refuse(t, strings.Replace(policy, "oct", "none", 1), "denied the request: spec.jwtRules[0].jwks")
		m.Apply(t, namespace, fmt.Sprintf(restrictedPod, "proxyless", "inject.istio.io/templates: grpc-agent"))
		harness.Eventually(t, "the warning", func() error {
			result := m.Client.CoreV1().RESTClient().Post().AbsPath("/apis/security.istio.io/v1/namespaces", namespace, "requestauthentications").
				Param("dryRun", metav1.DryRunAll).SetHeader("Content-Type", "application/json").Body([]byte(policy)).Do(t.Context())
			if warnings := fmt.Sprint(result.Warnings()); result.Error() == nil && !strings.Contains(warnings, "gRPC cannot verify a token") {
				return fmt.Errorf("the warnings are %s", warnings)
			}
			return result.Error()
		})
	})
	t.Run("the API server follows a new root", func(t *testing.T) {
		next := testpki.NewAuthority(t)
		plugIn(t, home, next, next)
		harness.Eventually(t, "the new caBundle", func() error {
			stored, err := m.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(t.Context(), "fairway", metav1.GetOptions{})
			if err == nil && string(stored.Webhooks[0].ClientConfig.CABundle) != next.Cert {
				return errors.New("it is not the new root alone")
			}
			return err
		})
		admit(t, "web", web, "istio-validation", "istio-proxy")
	})
	t.Run("caBundle is the only field that Fairway writes", func(t *testing.T) {
		stored, err := m.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(t.Context(), "fairway", metav1.GetOptions{})
		harness.Must(t, err)
		owned := map[string]string{}
		for _, entry := range stored.ManagedFields {
			text, _ := entry.FieldsV1.MarshalJSON()
			owned[entry.Manager] = string(text)
		}
		if want := `{"f:webhooks":{"k:{\"name\":\"validate.fairway.test\"}":{"f:clientConfig":{"f:caBundle":{}}}}}`; owned["fairway"] != want {
			t.Errorf("Fairway owns %s", owned["fairway"])
		}
	})
}
