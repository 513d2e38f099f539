// Package informer follows one kind of Kubernetes object and delivers it as registry records.
//
// It is client-go's reflector over a store of its own, which differs from a shared informer's in
// three ways: it keeps only converted values, it passes on only what changes one, and it delivers a
// relist as one change, deletions missed in the meantime included. A failure never deletes anything.
package informer

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/registry"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 3 * time.Second // before a jitter of up to as much again
	// steadyAfter is how long a watch has to last for the backoff to start afresh.
	steadyAfter = 10 * time.Second

	pageSize    = 2000 // bounds the whole objects that are in memory at once
	pageTimeout = 90 * time.Second
)

// A Client lists and watches one kind, as client-go's typed, metadata and dynamic clients do.
type Client[List runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (List, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// A Handler hears what an informer learns, one call at a time. Synced follows every listing, not
// only the first. The records' Refs have no Source.
type Handler interface {
	registry.Sink
	// Stale says that the watch has ended. Changes are missed until the next Synced.
	Stale()
}

// Options say what an [Informer] follows.
type Options struct {
	Kind          string
	LabelSelector string
	FieldSelector string
}

// An Informer follows one kind.
type Informer struct {
	options Options
	list    func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch   func(context.Context, metav1.ListOptions) (watch.Interface, error)
	store   *store

	failures int       // in a row, with no watch established between them
	watching time.Time // when this attempt's first watch was established
}

// New returns an informer that converts what client returns. It starts nothing.
func New[List runtime.Object, Object metav1.Object](
	client Client[List], convert func(Object) (registry.Value, []registry.Problem), options Options, handler Handler,
) *Informer {
	return &Informer{
		options: options,
		list: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, o)
		},
		watch: client.Watch,
		store: &store{kind: options.Kind, handler: handler, convert: func(o metav1.Object) (registry.Value, []registry.Problem) {
			return convert(o.(Object)) //nolint:forcetypeassert // A client returns its own kind.
		}},
	}
}

// Run lists and watches until ctx ends, and starts over whenever the watch cannot be resumed.
func (i *Informer) Run(ctx context.Context) {
	reflector := cache.NewReflectorWithOptions(listWatcher{&cache.ListWatch{
		ListWithContextFunc: i.listAll, WatchFuncWithContext: i.startWatch,
	}}, nil, i.store, cache.ReflectorOptions{Name: i.options.Kind, TypeDescription: i.options.Kind})

	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		i.watching = time.Time{}
		err := reflector.ListAndWatchWithContext(ctx)
		if ctx.Err() != nil {
			return
		}
		i.store.handler.Stale()
		// One failure is routine: an API server is replaced, or a CRD is not yet established.
		if i.failures++; err != nil && i.failures > 1 {
			i.store.handler.SetHealth(err)
		}
		if !i.watching.IsZero() && time.Since(i.watching) > steadyAfter {
			backoff = firstBackoff
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(backoff, 1)):
		}
	}
}

// Clear deletes every object that the informer has delivered. Call it after Run has returned.
func (i *Informer) Clear() { i.store.replace(nil) }

// listWatcher makes the reflector list instead of streaming its first state, which is slower and
// retries out of sight of the health reports.
type listWatcher struct{ *cache.ListWatch }

// IsWatchListSemanticsUnSupported is the reflector's switch for that.
func (listWatcher) IsWatchListSemanticsUnSupported() bool { return true }

// listAll converts each page as it arrives. It asks for the latest state, whatever the reflector
// would settle for, since a lagging API server would take the registry back in time.
func (i *Informer) listAll(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	all := &listing{}
	options := i.narrow(metav1.ListOptions{Limit: pageSize})
	for {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := i.list(pageCtx, options)
		cancel()
		if err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		if err := meta.EachListItem(page, func(object runtime.Object) error {
			item, err := i.store.itemOf(object)
			all.Items = append(all.Items, item)
			return err
		}); err != nil {
			return nil, err
		}
		if options.Continue = position.GetContinue(); options.Continue == "" {
			all.ResourceVersion = position.GetResourceVersion()
			return all, nil
		}
	}
}

func (i *Informer) startWatch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	w, err := i.watch(ctx, i.narrow(options))
	if reflect.TypeOf(w) == reflect.TypeOf(watch.NewEmptyWatch()) {
		// client-go returns this, and no error, for a connection that times out or is reset.
		err = errors.New("the connection timed out or was closed")
	}
	if err != nil {
		// Not wrapped: the reflector would recognise a refused connection, and retry it in silence.
		return nil, fmt.Errorf("failed to watch %s: %s", i.options.Kind, err.Error())
	}
	if i.watching.IsZero() {
		i.watching, i.failures = time.Now(), 0
		i.store.handler.SetHealth(nil)
	}
	return w, nil
}

func (i *Informer) narrow(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector, options.FieldSelector = i.options.LabelSelector, i.options.FieldSelector
	return options
}
