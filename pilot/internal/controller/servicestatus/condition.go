package servicestatus

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

// conditionType is Istio's.
const conditionType = "istio.io/WaypointBound"

// A verdict is the condition without its time. The zero verdict is none.
type verdict struct {
	status          metav1.ConditionStatus
	reason, message string
	generation      int64
}

func verdictOf(status waypoint.Status, o *object) verdict {
	switch {
	case status.Reason == "":
		return verdict{}
	case status.Bound:
		return verdict{metav1.ConditionTrue, status.Reason, status.Message, o.Generation}
	}
	return verdict{metav1.ConditionFalse, status.Reason, status.Message, o.Generation}
}

// An object is what is kept of a Service or a ServiceEntry.
type object struct {
	metav1.ObjectMeta
	revision string // its label
	verdict  verdict
	since    metav1.Time
	others   []json.RawMessage // the conditions of other writers
}

func readObject(generic *unstructured.Unstructured) *object {
	o := &object{revision: generic.GetLabels()[revision.Label], ObjectMeta: metav1.ObjectMeta{
		Namespace: generic.GetNamespace(), Name: generic.GetName(), ResourceVersion: generic.GetResourceVersion(), Generation: generic.GetGeneration(),
	}}
	conditions, _, _ := unstructured.NestedSlice(generic.Object, "status", "conditions")
	for _, stored := range conditions {
		// It came from JSON. What cannot be read of our own condition is left zero, and so is written again.
		text, _ := json.Marshal(stored)
		var c metav1.Condition
		_ = json.Unmarshal(text, &c)
		if c.Type == conditionType {
			o.verdict, o.since = verdict{c.Status, c.Reason, c.Message, c.ObservedGeneration}, c.LastTransitionTime
		} else {
			o.others = append(o.others, text)
		}
	}
	return o
}

// patch returns a JSON merge patch that applies only to the version that was read. Such a patch replaces lists whole.
func (o *object) patch(v verdict) ([]byte, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
		Status struct {
			Conditions []json.RawMessage `json:"conditions"`
		} `json:"status"`
	}
	patch.Metadata.ResourceVersion, patch.Status.Conditions = o.ResourceVersion, slices.Clone(o.others)
	if v != (verdict{}) {
		c := metav1.Condition{Type: conditionType, Status: v.status, Reason: v.reason, Message: v.message, ObservedGeneration: v.generation, LastTransitionTime: o.since}
		if v.status != o.verdict.status || o.since.IsZero() {
			c.LastTransitionTime = metav1.Now()
		}
		ours, err := json.Marshal(c)
		if err != nil {
			return nil, err
		}
		patch.Status.Conditions = append(patch.Status.Conditions, ours)
	}
	return json.Marshal(patch)
}
