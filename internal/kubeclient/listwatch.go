package kubeclient

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// A ListWatch says how an informer gets its objects. Every informer in Fairway is built on one, to
// avoid two habits of client-go's reflector while the API server is away:
//
//   - It streams its first state, and sleeps between attempts without heeding its context, which
//     holds up a shutdown. A list is also quicker.
//   - It retries a watch that is refused or times out in silence, so nobody learns of the outage.
type ListWatch struct {
	Resource      string // for messages
	LabelSelector string
	FieldSelector string

	List     cache.ListWithContextFunc
	Watch    cache.WatchFuncWithContext
	Watching func() // called whenever a watch is established; may be nil
}

// A Client lists and watches one resource, as client-go's typed, metadata and dynamic clients do.
type Client[List runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (List, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// NewListWatch follows those of a client's objects that match a field selector, which may be empty.
func NewListWatch[List runtime.Object](resource string, client Client[List], fieldSelector string) ListWatch {
	return ListWatch{
		Resource: resource, FieldSelector: fieldSelector, Watch: client.Watch,
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
	}
}

// ForReflector returns what a reflector or an informer takes. It begins with a list, and a watch
// that cannot be established reaches the error handler and leads to another list.
func (lw ListWatch) ForReflector() cache.ListerWatcher {
	return listFirst{&cache.ListWatch{ListWithContextFunc: lw.list, WatchFuncWithContext: lw.watch}}
}

func (lw ListWatch) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	options.LabelSelector, options.FieldSelector = lw.LabelSelector, lw.FieldSelector
	return lw.List(ctx, options)
}

func (lw ListWatch) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.LabelSelector, options.FieldSelector = lw.LabelSelector, lw.FieldSelector
	w, err := lw.Watch(ctx, options)
	if reflect.TypeOf(w) == reflect.TypeOf(watch.NewEmptyWatch()) {
		// client-go returns this, and no error, for a connection that times out or is reset.
		err = errors.New("the connection timed out or was closed")
	}
	if err != nil {
		// Not wrapped, or the reflector would recognise a refused connection.
		return nil, fmt.Errorf("failed to watch %s: %s", lw.Resource, err.Error())
	}
	if lw.Watching != nil {
		lw.Watching()
	}
	return w, nil
}

type listFirst struct{ *cache.ListWatch }

// IsWatchListSemanticsUnSupported is the reflector's switch for listing instead of streaming.
func (listFirst) IsWatchListSemanticsUnSupported() bool { return true }
