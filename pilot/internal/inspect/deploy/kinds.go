package deploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
)

// Kinds are those whose objects have pods made for them.
var Kinds = []kinds.Kind{
	controller("apps", "Deployment"), controller("apps", "StatefulSet"), controller("apps", "DaemonSet"), controller("apps", "ReplicaSet"),
	controller("batch", "Job"), controller("batch", "CronJob"),
}

// A controllerSpec is what all those kinds have in common. Their other fields are Kubernetes' to check.
type controllerSpec struct {
	Replicas    *int                   `json:"replicas"`
	Template    corev1.PodTemplateSpec `json:"template"`
	JobTemplate *struct {
		Spec controllerSpec `json:"spec"`
	} `json:"jobTemplate"`
}

// A template is the pods that a controller asks for.
type template struct {
	replicas int
	pod      registry.Workload
}

// Equal implements [registry.Value].
func (t *template) Equal(other registry.Value) bool {
	return reflect.DeepEqual(registry.Value(t), other)
}

func controller(group, name string) kinds.Kind {
	kind := kinds.Kind{Group: group, Name: name, Versions: []string{"v1"}}
	return kinds.WithTypes(kind, func(o kinds.Typed[json.RawMessage, kinds.NoStatus]) (registry.Value, []registry.Problem) {
		t, err := readTemplate(*o.Spec)
		if err != nil {
			return nil, []registry.Problem{{
				Severity: registry.Invalid, Field: "spec", Reason: "its pods are left out: " + err.Error(), Remedy: "mend the pod template",
			}}
		}
		return t, nil
	})
}

// readTemplate reads the pod as a file's Pod is read, so that the two cannot differ.
func readTemplate(text []byte) (*template, error) {
	var spec controllerSpec
	if err := json.Unmarshal(text, &spec); err != nil {
		return nil, err
	}
	if spec.JobTemplate != nil {
		spec = spec.JobTemplate.Spec
	}
	manifest, err := json.Marshal(corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: registry.KindPod},
		ObjectMeta: metav1.ObjectMeta{Name: "template", Labels: spec.Template.Labels, Annotations: spec.Template.Annotations},
		Spec:       spec.Template.Spec,
	})
	if err != nil {
		return nil, err
	}
	loader := files.NewLoader(files.Options{})
	loader.AddContent("template", manifest)
	record := loader.Records()[0] // the pod, or else what is wrong with the text
	pod, valid := record.Value.(*registry.Workload)
	if !valid {
		return nil, fmt.Errorf("%s: %s", record.Problems[0].Field, record.Problems[0].Reason)
	}
	return &template{*cmp.Or(spec.Replicas, new(1)), *pod}, nil
}
