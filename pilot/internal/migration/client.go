package migration

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	kjson "sigs.k8s.io/json"
)

const (
	requestTimeout = time.Minute
	pageSize       = "500"
)

// get asks by path and in JSON. The typed clients of all these groups would add megabytes to the program.
func (r *reader) get(path string) *rest.Request {
	return r.client.Get().AbsPath(path).SetHeader("Accept", "application/json").Timeout(requestTimeout)
}

func decode[T any](result rest.Result) (*T, error) {
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	decoded := new(T)
	return decoded, kjson.UnmarshalCaseSensitivePreserveInts(body, decoded)
}

func get[T any](ctx context.Context, r *reader, path string) (*T, error) {
	return decode[T](r.get(path).Do(ctx))
}

func (r *reader) configMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	return decode[corev1.ConfigMap](r.get("/api/v1").Namespace(namespace).Resource("configmaps").Name(name).Do(ctx))
}

type page[T any] struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []T             `json:"items"`
}

// each visits a collection one page at a time.
func each[T any](ctx context.Context, r *reader, path, labelSelector string, visit func(*T)) error {
	for next := ""; ; {
		request := r.get(path).Param("limit", pageSize).Param("continue", next).Param("labelSelector", labelSelector)
		listed, err := decode[page[T]](request.Do(ctx))
		if err != nil {
			return err
		}
		for i := range listed.Items {
			visit(&listed.Items[i])
		}
		if next = listed.Metadata.Continue; next == "" {
			return nil
		}
	}
}
