package servicestatus

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

func TestAPatchKeepsOtherWritersConditions(t *testing.T) {
	var generic unstructured.Unstructured
	harness.Must(t, generic.UnmarshalJSON([]byte(`{"apiVersion": "v1", "kind": "Service", "status": {"conditions": [
  {"type": "Other", "extra": 1}, {"type": "istio.io/WaypointBound", "status": "True", "reason": "Old"}]}}`)))
	for _, v := range []verdict{{}, {status: metav1.ConditionFalse, reason: "New"}} {
		patch, err := readObject(&generic).patch(v)
		harness.Must(t, err)
		text := string(patch)
		if !strings.Contains(text, `{"extra":1,"type":"Other"}`) || strings.Contains(text, "Old") || strings.Contains(text, conditionType) != (v != verdict{}) {
			t.Errorf("for %+v: %s", v, text)
		}
	}
}

func TestTheConditionIsLeftToAnIstiodUnlessALabelSaysOtherwise(t *testing.T) {
	self := revision.Identity{Revision: "fairway"}
	alone, beside := &Wanted{Owners: revision.Owners{Self: self}}, &Wanted{Owners: revision.Owners{Self: self, IstiodRuns: true}}
	if !alone.writes(new(object)) || beside.writes(new(object)) || !beside.writes(&object{revision: "fairway"}) {
		t.Error("the wrong control plane writes it")
	}
}
