package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

type stored interface {
	runtime.Object
	metav1.Object
}

// These are the parts of etcd's JSON API that restore uses.
type (
	transaction struct {
		Success []operation `json:"success"`
	}
	operation struct {
		Put keyValue `json:"requestPut"`
	}
	keyValue struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	}
)

const operationsPerTransaction = 128

// restore puts n objects straight into etcd, as from a backup, and waits until the API server lists
// them. Through the API a ready pod takes two writes, and 50,000 of them take minutes.
func (m *Mesh) restore(t testing.TB, group rest.Interface, resource string, n int, object func(int) stored) {
	t.Helper()
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), group.APIVersion())
	var batch transaction
	for i := range n {
		o := object(i)
		o.SetUID(uuid.NewUUID())
		o.SetCreationTimestamp(metav1.Now())
		value, err := runtime.Encode(encoder, o)
		harness.Must(t, err)
		key := path.Join("/registry", resource, o.GetNamespace(), o.GetName())
		batch.Success = append(batch.Success, operation{keyValue{[]byte(key), value}})
		if len(batch.Success) == operationsPerTransaction || i == n-1 {
			harness.Must(t, m.commit(batch))
			batch.Success = nil
		}
	}
	last := object(n - 1)
	m.API.Await(t, resource, func() error { // version 0 reads the server's cache
		return group.Get().Namespace(last.GetNamespace()).Resource(resource).Name(last.GetName()).Param("resourceVersion", "0").Do(t.Context()).Error()
	})
}

func (m *Mesh) commit(batch transaction) error {
	body, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	response, err := http.Post(m.API.Etcd+"/v3/kv/txn", "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answered %s", response.Status)
	}
	return nil
}
