package informer

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

var twoServices = &corev1.ServiceList{
	ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "next"},
	Items: []corev1.Service{
		{ObjectMeta: metav1.ObjectMeta{Name: "first", Labels: map[string]string{"app": "first"}}},
		{ObjectMeta: metav1.ObjectMeta{Name: "other"}, Spec: corev1.ServiceSpec{ClusterIP: "10.0.0.1"}},
	},
}

func encode(t testing.TB, mediaType string) []byte {
	t.Helper()
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	data, err := runtime.Encode(scheme.Codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion), twoServices)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode(data []byte) (*corev1.ServiceList, error) {
	var list corev1.ServiceList
	position, err := decodeList(bufio.NewReader(bytes.NewReader(data)), func(s *corev1.Service) { list.Items = append(list.Items, *s) })
	if err != nil {
		return nil, err
	}
	list.ListMeta = *position
	return &list, nil
}

func TestListIsDecodedWholeOrNotAtAll(t *testing.T) {
	for _, mediaType := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		data := encode(t, mediaType)
		for length := range len(data) + 1 {
			got, err := decode(data[:length])
			if err != nil && length < len(data) {
				continue
			}
			if diff := cmp.Diff(twoServices, got); diff != "" {
				t.Errorf("%s, %d of %d bytes: error %v, and\n%s", mediaType, length, len(data), err, diff)
			}
		}
	}
}

func TestOnlyManagedFieldsAreLeftOut(t *testing.T) {
	want := corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Annotations: map[string]string{"a": "b"}, Finalizers: []string{"last"}},
		Spec:       corev1.ServiceSpec{ClusterIP: "10.0.0.1"},
	}
	managed := want
	managed.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl"}, {Manager: "helm"}}
	data, err := managed.Marshal()
	var got corev1.Service
	if err == nil {
		err = got.Unmarshal(appendLean(nil, data))
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, and\n%s", err, diff)
	}
}

func TestOtherResponsesAreNoEmptyList(t *testing.T) {
	for _, body := range []string{"", "{}", "null", `{"kind": "Status", "metadata": {}}`, "<html>Please log in</html>", magic} {
		if list, err := decode([]byte(body)); err == nil {
			t.Errorf("%q was read as %v", body, list)
		}
	}
}

func FuzzDecodeList(f *testing.F) {
	f.Add(encode(f, runtime.ContentTypeProtobuf))
	f.Add(encode(f, runtime.ContentTypeJSON))
	f.Add([]byte(magic + "\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if list, err := decode(data); err == nil && len(list.Items) > len(data) {
			t.Errorf("%d objects from %d bytes", len(list.Items), len(data))
		}
	})
}
