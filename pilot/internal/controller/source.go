package controller

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const (
	listTimeout   = 90 * time.Second
	firstListWait = 100 * time.Millisecond
	maxListWait   = 3 * time.Second // before a jitter of up to as much again
)

// A Client lists and watches one resource, as client-go's typed and dynamic clients do.
type Client[List runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (List, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// A Source is the objects that an informer follows.
type Source struct {
	resource string
	list     cache.ListWithContextFunc
	watch    cache.WatchFuncWithContext
}

// NewSource returns those of a client's objects that match a field selector, which may be empty.
func NewSource[List runtime.Object](resource string, client Client[List], fieldSelector string) Source {
	return Source{
		resource: resource,
		// The reflector would settle for an older state, from which a new leader must not work.
		list: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, listTimeout)
			defer cancel()
			return client.List(ctx, metav1.ListOptions{FieldSelector: fieldSelector})
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = fieldSelector
			return client.Watch(ctx, options)
		},
	}
}

// A persistent source sits out an outage by itself. Left to client-go, the pauses would grow to a
// minute, and the pods of a new namespace would wait that long after the API server was back.
type persistent struct {
	Source
	logger *slog.Logger
}

func (p persistent) listWatch() cache.ListerWatcher {
	functions := &cache.ListWatch{ListWithContextFunc: p.listUntilAnswered, WatchFuncWithContext: p.watchOrRelist}
	return cache.ToListWatcherWithWatchListSemantics(functions, p)
}

// IsWatchListSemanticsUnSupported makes the reflector begin with a list instead of a stream.
func (persistent) IsWatchListSemanticsUnSupported() bool { return true }

func (p persistent) listUntilAnswered(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	reported := false
	for pause := firstListWait; ; pause = min(2*pause, maxListWait) {
		list, err := p.list(ctx, options)
		if err == nil || ctx.Err() != nil {
			return list, err
		}
		// A custom resource is not found until its CRD is installed, which is no fault.
		if !reported && !apierrors.IsNotFound(err) {
			reported = true
			p.logger.Warn("cannot list, and will keep trying", "resource", p.resource, "error", err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(wait.Jitter(pause, 1)):
		}
	}
}

// watchOrRelist hides what kind of error it met, or the reflector would retry some at its own pace.
func (p persistent) watchOrRelist(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	watcher, err := p.watch(ctx, options)
	if err != nil {
		return nil, errors.New(err.Error())
	}
	return watcher, nil
}

func (p persistent) report(ctx context.Context, _ *cache.Reflector, err error) {
	if ctx.Err() == nil {
		p.logger.Warn("cannot watch, and will list again", "resource", p.resource, "error", err)
	}
}
