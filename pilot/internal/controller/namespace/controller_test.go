package namespace

import (
	"testing"
	"time"

	"go.uber.org/goleak"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fairway-mesh/fairway/pilot/internal/kubefake"
)

func TestReplicaThatHasNeverLedSendsNoRequest(t *testing.T) {
	inWorld(t, func(w world) {
		w.addNamespaces("shop")
		r := w.startReplica("system", "roots")
		r.setRoots("new roots")
		time.Sleep(time.Hour)
		if requests := r.client.Actions(); len(requests) > 0 {
			w.Errorf("a follower sent %v", requests)
		}
	})
}

func TestOnlyTheOneConfigMapIsWatched(t *testing.T) {
	inWorld(t, func(w world) {
		r := w.startReplica("system", "roots")
		r.win()
		var selectors []string
		for _, request := range r.client.Actions() {
			switch {
			case request.Matches("list", "configmaps"):
				selectors = append(selectors, request.(clienttesting.ListAction).GetListRestrictions().Fields.String())
			case request.Matches("watch", "configmaps"):
				selectors = append(selectors, request.(clienttesting.WatchAction).GetWatchRestrictions().Fields.String())
			}
		}
		if want := "metadata.name=" + name; len(selectors) != 2 || selectors[0] != want || selectors[1] != want {
			w.Errorf("listed and watched %q, want %q for both", selectors, want)
		}
	})
}

func TestSecondTermCatchesUpOnTheFirstTermsInformers(t *testing.T) {
	inWorld(t, func(w world) {
		w.addNamespaces("old")
		r := w.startReplica("system", "roots")
		r.win()()

		w.addNamespaces("new")
		w.deleteConfigMap("old")
		r.setRoots("new roots")
		time.Sleep(time.Minute)
		w.wantRoots("", "old", "new")

		r.win()
		w.wantRoots("new roots", "old", "new")
		if requests := r.client.Count("configmaps", "list", "watch") + r.client.Count("namespaces", "list", "watch"); requests != 4 {
			w.Errorf("%d lists and watches, want one of each for each resource", requests)
		}
	})
}

func TestTermsLeaveNothingBehind(t *testing.T) {
	for when, refusal := range map[string]func(clienttesting.Action) error{
		"lost at rest":                  nil,
		"lost before the caches synced": func(clienttesting.Action) error { return kubefake.ErrAway },
		"lost while retrying":           refuseWrites,
	} {
		t.Run(when, func(t *testing.T) {
			inWorld(t, func(w world) {
				w.addNamespaces("shop")
				r := w.startReplica("system", "roots")
				r.client.Refuse(refusal)
				r.win()()
				informers := goleak.IgnoreCurrent()

				for range 50 {
					lose := r.win()
					r.wantMetric("fairway_controller_event_handlers", 2)
					lose()
				}
				r.wantMetric("fairway_controller_event_handlers", 0)
				r.wantMetric("fairway_namespaces_without_roots", 0)
				goleak.VerifyNone(w, informers)

				writes := r.writes()
				r.client.Refuse(nil)
				w.addNamespaces("late")
				time.Sleep(time.Minute)
				if r.writes() != writes {
					w.Error("it wrote after its term")
				}
				r.win()
				w.wantRoots("roots", "shop", "late")
			})
		})
	}
}

func TestLongOutageIsCaughtUpWithinSeconds(t *testing.T) {
	inWorld(t, func(w world) {
		w.addNamespaces("old")
		r := w.startReplica("system", "roots")
		r.win()
		r.client.Cut()
		w.addNamespaces("new")
		w.deleteConfigMap("old")
		time.Sleep(time.Hour)

		r.client.Refuse(nil)
		time.Sleep(10 * time.Second)
		w.wantRoots("roots", "old", "new")
		if lines := r.logged("cannot list"); lines != 2 {
			w.Errorf("the outage was logged %d times, want once for each resource", lines)
		}
	})
}

func refuseWrites(request clienttesting.Action) error {
	if request.GetVerb() == "create" || request.GetVerb() == "update" {
		return kubefake.ErrAway
	}
	return nil
}
