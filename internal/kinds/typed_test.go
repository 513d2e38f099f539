package kinds_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/testing/testkind"
	"github.com/fairway-mesh/fairway/registry"
)

func convertTyped(t *testing.T, text string) *testkind.Value {
	t.Helper()
	object, err := testkind.Kind().Decode([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	value, _ := testkind.Kind().Convert(object)
	return value.(*testkind.Value)
}

func lines(problems []registry.Problem) (all []string) {
	for _, p := range problems {
		all = append(all, string(p.Severity)+" "+p.String())
	}
	return all
}

func TestATypedObjectKeepsItsMetadataAndStatus(t *testing.T) {
	got := convertTyped(t, `{"metadata":{"name":"n","namespace":"ignored","uid":"u","generation":3,"labels":{"a":"b"},"annotations":{"c":"d"}},
"spec":{"class":"c"},"status":{"address":"10.0.0.1","fromALaterVersion":1}}`)
	want := &testkind.Value{
		Meta: metav1.ObjectMeta{Name: "n", UID: "u", Generation: 3, Labels: map[string]string{"a": "b"}, Annotations: map[string]string{"c": "d"}},
		Spec: &testkind.Spec{Common: testkind.Common{Class: "c"}}, Status: &testkind.Status{Address: "10.0.0.1"},
	}
	if diff := cmp.Diff(*want, *got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestATypedSpecKeepsWhatCanBeRead(t *testing.T) {
	got := convertTyped(t, `{"spec":{"class":"c","Class":"d","default":[],"options":{"a":"b","c":1},
"listeners":[{"name":"a","port":80},7,{"name":"b","port":"81","naem":"x"}]}}`)
	want := &testkind.Spec{
		Common:    testkind.Common{Class: "c"},
		Listeners: []testkind.Listener{{Name: "a", Port: new(int32(80))}, {Name: "b"}},
		Options:   map[string]string{"a": "b"},
	}
	if diff := cmp.Diff(want, got.Spec); diff != "" {
		t.Errorf("spec (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]string{
		`unsupported spec.Class: unknown field; did you mean "class"?`,
		`invalid spec.default: "[]": must be an object; write its fields as "name: value" lines, indented below it`,
		`invalid spec.listeners[1]: "7": must be an object; write its fields as "name: value" lines, indented below it`,
		`unsupported spec.listeners[2].naem: unknown field; did you mean "name"?`,
		`invalid spec.listeners[2].port: "81": must be a whole number within range; write digits only, without quotes`,
		`invalid spec.options.c: "1": must be a string; write a single value, in quotes`,
	}, lines(got.Unreadable)); diff != "" {
		t.Errorf("problems (-want +got):\n%s", diff)
	}
}

func TestUnreadableFieldsPastTheLimitAreCountedWhereTheyAre(t *testing.T) {
	numbers := "[" + strings.Repeat("1,", kinds.MaxUnreadable+9) + "1]"
	for list, kind := range map[string]kinds.Kind{"listeners": testkind.Kind(), "hosts": serviceEntry} {
		object, err := kind.Decode(fmt.Appendf(nil, `{"spec":{%q:%s,"x":1,"y":1}}`, list, numbers))
		if err != nil {
			t.Fatal(err)
		}
		want := []string{
			"invalid spec: 2 more of its fields cannot be read; mend the others to see them",
			"invalid spec." + list + ": 10 more of its fields cannot be read; mend the others to see them",
		}
		if diff := cmp.Diff(want, lines(object.Unreadable[kinds.MaxUnreadable:])); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}
