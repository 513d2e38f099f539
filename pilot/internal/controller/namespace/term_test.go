package namespace

import (
	"errors"
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

func TestServesLiveNamespacesAndFollowsTheRoots(t *testing.T) {
	inWorld(t, func(w world) {
		w.addNamespaces("shop", "kube-system", "kube-public", "kube-node-lease")
		w.addNamespace(metav1.ObjectMeta{Name: "going", DeletionTimestamp: new(metav1.Now())})
		r := w.startReplica("system", "roots")
		r.win()
		w.addNamespaces("later")
		w.wantRoots("roots", "shop", "kube-system", "later")

		for _, roots := range []string{"b", "c", "d", "e", "f", "g", "h"} { // no write war, however often
			r.setRoots(roots)
			w.wantRoots(roots, "shop", "kube-system", "later")
		}
		w.wantRoots("", "kube-public", "kube-node-lease", "going")
		r.wantMetric("fairway_namespaces_without_roots", 0)
		if made := w.configMap("shop"); made.Labels["istio.io/config"] != "true" || made.Annotations[ownerMark] != "system/fairway-leader" {
			w.Errorf("labels %v and annotations %v", made.Labels, made.Annotations)
		}
	})
}

func TestFollowsTheSelectorsAndDeletesNothing(t *testing.T) {
	inWorld(t, func(w world) {
		inMesh := labels.Set{"mesh": "yes"}
		relabel := func(set labels.Set) {
			namespace, err := w.admin.Namespaces().Get(w.Context(), "shop", metav1.GetOptions{})
			w.settle(err)
			namespace.Labels = set
			_, err = w.admin.Namespaces().Update(w.Context(), namespace, metav1.UpdateOptions{})
			w.settle(err)
		}
		w.addNamespaces("shop")
		r := w.startReplica("system", "roots")
		r.winScope(controller.Scope{Selectors: meshconfig.Selectors{inMesh.AsSelector()}})
		w.wantRoots("", "shop")
		relabel(inMesh)
		w.wantRoots("roots", "shop")
		relabel(nil)
		r.setRoots("new roots")
		w.wantRoots("roots", "shop")
	})
}

func TestRestoresAtOnceAndKeepsWhatIsNotItsOwn(t *testing.T) {
	inWorld(t, func(w world) {
		w.addNamespaces("shop")
		w.startReplica("system", "roots").win()
		w.deleteConfigMap("shop")
		w.wantRoots("roots", "shop")

		w.edit("shop", func(c *corev1.ConfigMap) { c.Data, c.BinaryData = nil, map[string][]byte{rootsKey: {1}} })
		w.wantRoots("roots", "shop")

		w.edit("shop", func(c *corev1.ConfigMap) {
			c.Data, c.Labels = map[string]string{rootsKey: "spoilt", "note": "mine"}, nil
		})
		got := w.configMap("shop")
		if want := (map[string]string{rootsKey: "roots", "note": "mine"}); !maps.Equal(got.Data, want) || len(got.BinaryData)+len(got.Labels) > 0 {
			w.Errorf("restored to %v", got)
		}
	})
}

func TestEqualContentIsNotWrittenWhoeverWroteIt(t *testing.T) {
	inWorld(t, func(w world) {
		w.addNamespaces("shop")
		w.startReplica("another-system", "roots").win()
		r := w.startReplica("system", "roots")
		r.win()
		w.edit("shop", func(c *corev1.ConfigMap) { c.Data["note"], c.Annotations = "mine", nil })
		time.Sleep(time.Hour)
		if r.writes() > 0 {
			w.Errorf("%d writes, want none", r.writes())
		}
	})
}

func TestWritesAreNeverAbandoned(t *testing.T) {
	inWorld(t, func(w world) {
		r := w.startReplica("system", "roots")
		var last time.Time
		r.client.Refuse(func(request clienttesting.Action) error {
			if request.GetVerb() != "create" || request.GetNamespace() != "full" {
				return nil
			}
			if !last.IsZero() && time.Since(last) > 10*time.Second {
				w.Errorf("%s between attempts", time.Since(last))
			}
			last = time.Now()
			return apierrors.NewForbidden(corev1.Resource("configmaps"), name, errQuota)
		})
		r.win()
		w.addNamespaces("full", "shop")
		time.Sleep(time.Hour)
		w.wantRoots("roots", "shop")
		r.wantMetric("fairway_namespaces_without_roots", 1)
		if lines := r.logged(errQuota.Error()); lines == 0 || lines > 20 {
			w.Errorf("an hour of failures took %d log lines", lines)
		}

		r.client.Refuse(nil)
		time.Sleep(10 * time.Second)
		w.wantRoots("roots", "full")
		r.wantMetric("fairway_namespaces_without_roots", 0)
	})
}

var errQuota = errors.New("exceeded quota")

func TestNamespaceThatBeganTerminatingUnseenIsNotRetried(t *testing.T) {
	inWorld(t, func(w world) {
		r := w.startReplica("system", "roots")
		r.win()
		r.client.Refuse(func(clienttesting.Action) error {
			err := apierrors.NewForbidden(corev1.Resource("configmaps"), name, errors.New("it is being terminated"))
			err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
			return err
		})
		w.addNamespaces("going")
		time.Sleep(time.Minute)
		if r.writes() != 1 {
			w.Errorf("%d attempts, want 1", r.writes())
		}
	})
}

func TestWriteWarIsReportedAndSlowedButNotConceded(t *testing.T) {
	inWorld(t, func(w world) {
		w.addNamespaces("shop")
		ours, theirs := w.startReplica("system", "ours"), w.startReplica("another-system", "theirs")
		ours.win()
		surrender := theirs.win()
		time.Sleep(10 * time.Minute)
		if writes := ours.writes(); writes < 55 || writes > 70 {
			w.Errorf("%d writes in ten minutes, want about one every 10 s", writes)
		}
		ours.wantMetric("fairway_controller_contested_objects", 1)
		if lines := ours.logged(`rival="the Fairway with Lease another-system/fairway-leader"`); lines != 1 {
			w.Errorf("the rival was reported %d times, want once", lines)
		}

		surrender()
		w.addNamespaces("calm")
		w.deleteConfigMap("calm")
		w.wantRoots("ours", "calm")
		time.Sleep(10 * time.Second)
		w.wantRoots("ours", "shop")

		time.Sleep(time.Minute)
		ours.wantMetric("fairway_controller_contested_objects", 0)
		w.deleteConfigMap("shop")
		w.wantRoots("ours", "shop")
	})
}

func TestFifthRepairInAMinuteSlowsAllButNewRoots(t *testing.T) {
	inWorld(t, func(w world) {
		w.addNamespaces("shop")
		r := w.startReplica("system", "roots")
		r.win()
		for range 5 {
			w.deleteConfigMap("shop")
			w.wantRoots("roots", "shop")
		}
		w.deleteConfigMap("shop")
		w.wantRoots("", "shop")
		r.setRoots("new roots")
		w.wantRoots("new roots", "shop")
	})
}
