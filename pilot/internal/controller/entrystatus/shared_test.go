package entrystatus

import (
	"slices"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

func TestAnEntryIsWrittenByItsOwnRevisionOnly(t *testing.T) {
	labelled := func(host, label string) *unstructured.Unstructured {
		object := entryFor(host)
		object.SetLabels(map[string]string{revision.Label: label})
		return object
	}
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(entryFor("plain.test"), labelled("own.test", "canary"), labelled("old.test", "old"), labelled("typo.test", "typo"))
		canary := revision.Identity{Revision: "canary"}
		w.owners = revision.Owners{Self: canary, Installed: &revision.Installed{Fairways: []revision.Identity{{Revision: "old"}, canary}}}
		w.lead(t)
		wantWritten := func(name string) {
			written := <-w.written
			w.watch.Modify(written.DeepCopy())
			if synctest.Wait(); written.GetName() != name || len(w.written) > 0 {
				t.Errorf("it wrote %s and %d more, want only %s", written.GetName(), len(w.written), name)
			}
		}
		wantWritten("own.test")
		w.ownersChanged(revision.Owners{Self: canary}) // the other is uninstalled
		wantWritten("plain.test")
	})
}

func TestRelabellingANamespaceReconcilesOnlyItsEntries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other := entryFor("other.test")
		other.SetNamespace("bank")
		w, canary := newWorld(entryFor("db.test"), other), revision.Identity{Revision: "canary"}
		w.owners = revision.Owners{Self: canary, Installed: &revision.Installed{Fairways: []revision.Identity{{}, canary}}}
		w.lead(t)
		w.reconciles.Store(0)
		w.owners.Namespaces = w.owners.Namespaces.With("shop", "canary")
		w.ownersChanged(w.owners)
		written := <-w.written
		if written.GetName() != "db.test" {
			t.Errorf("it wrote %s", written.GetName())
		}
		w.watch.Modify(written)
		if synctest.Wait(); w.reconciles.Load() != 2 {
			t.Errorf("%d reconciles, want one for the label and one for the write", w.reconciles.Load())
		}
	})
}

func TestBesideAnIstiodNoAddressIsTakenAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// An istiod also allocates for some wildcards.
		object := entryFor("db.test")
		object.Object["status"] = map[string]any{"addresses": []any{map[string]any{"host": "*.test", "value": "240.240.0.1"}}}
		w := newWorld(object)
		w.owners.IstiodRuns = true
		w.lead(t)
		if got := readEntry(<-w.written).addresses; len(got) != 3 || !slices.Contains(got, address{"*.test", "240.240.0.1"}) {
			t.Errorf("want istiod's address and two for db.test, got %v", got)
		}
	})
}

func TestStatusOfTheLastReleaseIsKept(t *testing.T) {
	stored := new(unstructured.Unstructured)
	harness.Must(t, stored.UnmarshalJSON(harness.Stored(t, "serviceentry.json")))
	if e := readEntry(stored.DeepCopy()); len(e.held) != 2 || e.condition.Reason != reasonAccepted {
		t.Fatalf("it reads the addresses %v and the condition %v", e.held, e.condition)
	}
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(stored)
		if w.lead(t); len(w.written) > 0 {
			t.Errorf("it wrote %v", <-w.written)
		}
	})
}
