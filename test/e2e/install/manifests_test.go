package install_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// awaitWebhooks waits until the API server trusts and reaches both.
func (c cluster) awaitWebhooks(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "the webhooks", func() error {
		const pod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "labels": {"sidecar.istio.io/inject": "true"}},
			"spec": {"containers": [{"name": "a", "image": "a"}]}}`
		const policy = `{"apiVersion": "security.istio.io/v1", "kind": "PeerAuthentication", "metadata": {"name": "a"}, "spec": {}}`
		dryRun := func(collection, object string) (string, error) {
			made, err := c.Client.Discovery().RESTClient().Post().AbsPath(collection).Param("dryRun", metav1.DryRunAll).
				SetHeader("Content-Type", "application/json").Body([]byte(object)).DoRaw(t.Context())
			return string(made), err
		}
		if made, err := dryRun("/api/v1/namespaces/default/pods", pod); !strings.Contains(made, "istio-proxy") {
			return errors.Join(err, fmt.Errorf("no sidecar in %s", made))
		}
		_, err := dryRun("/apis/security.istio.io/v1/namespaces/default/peerauthentications", policy)
		return err
	})
}

// The CRD's schema has nothing against this regular expression.
func (c cluster) refuseInvalidObject(t *testing.T) {
	err := c.TryApply(t.Context(), "shop", `
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: web}
spec: {hosts: [web], http: [{match: [{uri: {regex: "("}}], route: [{destination: {host: web}}]}]}`)
	if err == nil || !strings.Contains(err.Error(), "denied the request") || !strings.Contains(err.Error(), "spec.http[0].match[0].uri") {
		t.Errorf("error = %v", err)
	}
}

var ownedField = regexp.MustCompile(`"f:([^"]+)"`)

// A field with two writers makes GitOps tools loop and server-side apply conflict.
func (c cluster) requireOneWriter(t *testing.T) {
	for _, kind := range []string{"mutatingwebhookconfiguration", "validatingwebhookconfiguration"} {
		var configuration metav1.PartialObjectMetadata
		harness.Must(t, json.Unmarshal([]byte(c.Kubectl(t, "get", kind, "fairway", "-o=json", "--show-managed-fields")), &configuration))
		if len(configuration.ManagedFields) != 2 {
			t.Errorf("%s: want helm and Fairway as its writers, got %v", kind, configuration.ManagedFields)
		}
		for _, writer := range configuration.ManagedFields {
			var fields []string
			for _, match := range ownedField.FindAllStringSubmatch(writer.FieldsV1.String(), -1) {
				fields = append(fields, match[1])
			}
			slices.Sort(fields)
			onlyBundle := slices.Equal(slices.Compact(slices.Clone(fields)), []string{"caBundle", "clientConfig", "webhooks"})
			if writer.Manager == "helm" && slices.Contains(fields, "caBundle") || writer.Manager != "helm" && !onlyBundle {
				t.Errorf("%s: %s owns %v", kind, writer.Manager, fields)
			}
		}
	}
}

// The upgrade has left one replica. A budget that demands one would hang a node's drain.
func (c cluster) evictOnlyReplica(t *testing.T) {
	if replicas := c.Kubectl(t, "get", "-n", system, "deployment/fairway", "-o=jsonpath={.spec.replicas}"); replicas != "1" {
		t.Fatalf("%s replicas", replicas)
	}
	replica := c.AwaitPod(t, system, controlPlane)
	harness.Eventually(t, "the budget to allow an eviction", func() error {
		return c.Client.PolicyV1().Evictions(system).Evict(t.Context(), &policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: system, Name: replica.Name},
			DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
		})
	})
}
