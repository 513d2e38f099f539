package namespace

import (
	"encoding/json"
	"encoding/pem"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

func TestBesideAnotherControlPlaneNoRootIsTakenAway(t *testing.T) {
	certificate := func(name string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(name)}))
	}
	own, extra, theirs := certificate("own"), certificate("extra"), certificate("theirs")
	for name, owners := range map[string]revision.Owners{
		"an istiod": {IstiodRuns: true},
		"the primary": {
			Self: revision.Identity{Revision: "canary"}, Installed: &revision.Installed{Fairways: []revision.Identity{{Revision: revision.Default}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w world) {
				var changed func(revision.Owners)
				r := w.startReplica("home", own+extra)
				r.config.OwnRoots = func() string { return own }
				r.config.Owners = func(f func(revision.Owners)) func() {
					changed = f
					changed(owners)
					return func() {}
				}
				w.addNamespaces("shop")
				r.win()
				w.wantRoots(own+extra, "shop")

				w.edit("shop", func(c *corev1.ConfigMap) { c.Data[rootsKey] = theirs + "# in its own order\n" + own })
				w.wantRoots(theirs+"# in its own order\n"+own, "shop")
				r.wantMetric("fairway_namespaces_without_roots", 0)
				w.edit("shop", func(c *corev1.ConfigMap) { c.Data[rootsKey] = theirs })
				w.wantRoots(theirs+own, "shop")

				changed(revision.Owners{})
				w.wantRoots(own+extra, "shop")
			})
		})
	}
}

func TestConfigMapAndLeaseOfTheLastReleaseAreKept(t *testing.T) {
	var stored corev1.ConfigMap
	var lease metav1.PartialObjectMetadata
	harness.Must(t, json.Unmarshal(harness.Stored(t, "root-configmap.json"), &stored))
	harness.Must(t, json.Unmarshal(harness.Stored(t, "lease.json"), &lease))
	if got := (controller.Scope{ConfigMap: stored.Name}).Lease(); got != lease.Name {
		t.Errorf("during an upgrade %s and %s would each have a leader", got, lease.Name)
	}
	inWorld(t, func(w world) {
		w.addNamespaces(stored.Namespace)
		_, err := w.admin.ConfigMaps(stored.Namespace).Create(w.Context(), &stored, metav1.CreateOptions{})
		w.settle(err)
		r := w.startReplica(stored.Namespace, stored.Data["root-cert.pem"])
		r.win()
		if r.writes() > 0 {
			t.Errorf("%d writes", r.writes())
		}
		w.deleteConfigMap(stored.Namespace)
		if made := w.configMap(stored.Namespace); !maps.Equal(made.Data, stored.Data) || !maps.Equal(made.Labels, stored.Labels) || !maps.Equal(made.Annotations, stored.Annotations) {
			t.Errorf("it makes %v in place of %v", made, stored)
		}
	})
}
