// Package informer follows one kind of Kubernetes object and delivers it as registry records.
//
// It is client-go's reflector over a store of its own, which differs from a shared informer's in
// three ways: it keeps only converted values, it passes on only what changes one, and it delivers a
// relist as one change, deletions missed in the meantime included. A failure never deletes anything.
package informer

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/internal/kubeclient"
	"github.com/fairway-mesh/fairway/registry"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 3 * time.Second // before a jitter of up to as much again
	// steadyAfter is how long a watch has to last for the backoff to start afresh.
	steadyAfter = 10 * time.Second

	pageSize    = 2000 // spares etcd; an API server's cache may ignore it
	pageTimeout = 90 * time.Second
)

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
	list    func(context.Context, metav1.ListOptions, func(metav1.Object)) (metav1.ListInterface, error)
	watch   func(context.Context, metav1.ListOptions) (watch.Interface, error)
	store   *store

	listed   bool      // at least once
	failures int       // in a row, with no watch established between them
	watching time.Time // when this attempt's first watch was established
}

// New returns an informer that converts what client returns. It starts nothing.
func New[Object metav1.Object](
	client Client[Object], convert func(Object) (registry.Value, []registry.Problem), options Options, handler Handler,
) *Informer {
	return &Informer{
		options: options,
		list: func(ctx context.Context, o metav1.ListOptions, visit func(metav1.Object)) (metav1.ListInterface, error) {
			return client.list(ctx, o, func(object Object) { visit(object) })
		},
		watch: client.watch,
		store: &store{kind: options.Kind, handler: handler, convert: func(o metav1.Object) (registry.Value, []registry.Problem) {
			return convert(o.(Object))
		}},
	}
}

// Run lists and watches until ctx ends, and starts over whenever the watch cannot be resumed.
func (i *Informer) Run(ctx context.Context) {
	source := kubeclient.ListWatch{
		Resource: i.options.Kind, LabelSelector: i.options.LabelSelector, FieldSelector: i.options.FieldSelector,
		List: i.listAll, Watch: i.watch, Watching: i.watchEstablished,
	}
	reflector := cache.NewReflectorWithOptions(source.ForReflector(), nil, i.store,
		cache.ReflectorOptions{Name: i.options.Kind, TypeDescription: i.options.Kind})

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

// listAll converts each object as it arrives. The first listing may come from the API server's
// cache, which is several times faster. Later ones ask for the latest state, since a lagging server
// would take the registry back in time.
func (i *Informer) listAll(ctx context.Context, asked metav1.ListOptions) (runtime.Object, error) {
	all := &listing{}
	options := metav1.ListOptions{LabelSelector: asked.LabelSelector, FieldSelector: asked.FieldSelector, Limit: pageSize}
	if !i.listed {
		options.ResourceVersion = "0"
	}
	for {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		position, err := i.list(pageCtx, options, func(object metav1.Object) {
			all.Items = append(all.Items, i.store.itemOf(object))
		})
		cancel()
		if err != nil {
			return nil, err
		}
		if position.GetContinue() == "" {
			all.ResourceVersion, i.listed = position.GetResourceVersion(), true
			return all, nil
		}
		options.Continue, options.ResourceVersion = position.GetContinue(), ""
	}
}

func (i *Informer) watchEstablished() {
	if i.watching.IsZero() {
		i.watching, i.failures = time.Now(), 0
		i.store.handler.SetHealth(nil)
	}
}
