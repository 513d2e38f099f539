package informer

import (
	"bufio"
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/fairway-mesh/fairway/internal/kubeclient"
)

// A Client lists and watches one kind.
type Client[Object metav1.Object] struct {
	// list passes each object of one page to visit, and returns the page's position.
	list  func(ctx context.Context, options metav1.ListOptions, visit func(Object)) (metav1.ListInterface, error)
	watch func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Buffered returns a client that holds each response in memory whole, as client-go does.
func Buffered[Object metav1.Object, List runtime.Object](resource kubeclient.Client[List]) Client[Object] {
	list := func(ctx context.Context, options metav1.ListOptions, visit func(Object)) (metav1.ListInterface, error) {
		page, err := resource.List(ctx, options)
		if err != nil {
			return nil, err
		}
		if err := meta.EachListItem(page, func(object runtime.Object) error {
			visit(object.(Object))
			return nil
		}); err != nil {
			return nil, err
		}
		return meta.ListAccessor(page)
	}
	return Client[Object]{list: list, watch: resource.Watch}
}

// Streamed returns a client for a built-in kind in all namespaces, which decodes a list one object
// at a time. An API server's cache answers in a single page, and all of a large cluster's pods
// would otherwise take gigabytes for a moment. Whoever is given an object must keep no pointer into it.
func Streamed[T any, Object message[T]](client rest.Interface, resource string) Client[Object] {
	request := func(options metav1.ListOptions) *rest.Request {
		return client.Get().UseProtobufAsDefault().Resource(resource).VersionedParams(&options, scheme.ParameterCodec)
	}
	return Client[Object]{
		list: func(ctx context.Context, options metav1.ListOptions, visit func(Object)) (metav1.ListInterface, error) {
			body, err := request(options).Stream(ctx)
			if err != nil {
				return nil, err
			}
			defer body.Close()
			return decodeList(bufio.NewReaderSize(body, 64<<10), visit)
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch = true
			return request(options).Watch(ctx)
		},
	}
}
