package convert_test

import (
	"maps"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert"
)

func TestOnlyPodsWithEqualLabelsShareThem(t *testing.T) {
	converter := convert.Pods()
	labelsOf := func(app string) registry.Labels {
		value, _ := converter(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}}})
		return value.(*registry.Workload).Labels
	}
	first, second, other := labelsOf("cart"), labelsOf("cart"), labelsOf("web")
	if reflect.ValueOf(first).Pointer() != reflect.ValueOf(second).Pointer() {
		t.Error("two replicas each have their own labels")
	}
	if !maps.Equal(first, registry.Labels{"app": "cart"}) || !maps.Equal(other, registry.Labels{"app": "web"}) {
		t.Errorf("the labels are %v and %v", first, other)
	}
}
