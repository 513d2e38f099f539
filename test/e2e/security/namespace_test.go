package security

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const spoilt = `{apiVersion: v1, kind: ConfigMap, metadata: {name: istio-ca-root-cert}, data: {root-cert.pem: spoilt, note: mine}}`

func TestRootConfigMap(t *testing.T) {
	t.Parallel()
	m := newMesh(t)
	outside, terminating := m.Namespace(t), m.addNamespace()
	harness.Must(t, m.Client.CoreV1().Namespaces().Delete(t.Context(), terminating, metav1.DeleteOptions{}))
	r := m.start("a")
	roots := m.roots()

	m.run("is restored when deleted or edited", func(t *testing.T) {
		shop := m.addNamespace()
		m.awaitRoots(shop, roots)
		m.Delete(t, shop, spoilt)
		m.awaitRoots(shop, roots)
		m.Apply(t, shop, spoilt)
		m.awaitRoots(shop, roots)
		restored, err := m.configMap(shop, rootConfigMap)
		harness.Must(t, err)
		harness.Must(t, differs(restored.Data["note"], "mine"))
	})

	m.run("is counted as missing and retried while writes are refused", func(t *testing.T) {
		full := m.Namespace(t)
		const quota = `{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {configmaps: "0"}},
  status: {hard: {configmaps: "0"}, used: {configmaps: "0"}}}`
		m.Apply(t, full, "# a quota\n"+quota)
		harness.Eventually(t, "the quota to bite", func() error {
			m.Delete(t, full, spoilt)
			return differs(apierrors.IsForbidden(m.TryApply(t.Context(), full, spoilt)), true)
		})
		m.label(full, m.home)
		r.AwaitLog(t, "cannot reconcile.*exceeded quota")
		r.Await(t, "more attempts than istiod's five", func() error { return differs(r.metric("fairway_controller_failures_total") > 5, true) })
		r.awaitMetric(1, "fairway_namespaces_without_roots")
		m.Delete(t, full, "# a quota\n"+quota)
		m.awaitRoots(full, roots)
		r.awaitMetric(0, "fairway_namespaces_without_roots")
	})

	m.run("names whoever keeps overwriting it", func(t *testing.T) {
		shop := m.addNamespace()
		m.awaitRoots(shop, roots)
		r.Await(t, "a write war to be noticed", func() error {
			m.Apply(t, shop, spoilt)
			return differs(r.metric("fairway_controller_contested_objects"), 1)
		})
		r.AwaitLog(t, fmt.Sprintf(`keeps overwriting.* namespace=%s .*rival="field manager test"`, shop))
		m.awaitRoots(shop, roots)
	})

	m.run("stays out of other and terminating namespaces", func(t *testing.T) {
		if _, err := m.configMap(outside, rootConfigMap); !apierrors.IsNotFound(err) {
			t.Errorf("outside the selectors: %v", err)
		}
		for _, event := range m.AuditLog(t) {
			if event.User.Username == r.user && event.ObjectRef.Namespace == terminating {
				t.Errorf("in a terminating namespace: %s %s", event.Verb, event.RequestURI)
			}
		}
	})
}
