package controller

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/internal/kubeclient"
)

// InformerConfig says what an [Informer] follows, and what it keeps of each object.
type InformerConfig[Listed runtime.Object, Kept cache.Object] struct {
	Source  kubeclient.ListWatch // from NewSource
	Keep    func(Listed) Kept
	Indexes cache.TypedIndexers[Kept]
	// ByNamespace adds the index that [Informer.In] needs.
	ByNamespace bool
}

// An Informer is a shared informer that sends no request until something subscribes to it.
// The objects that it hands out must not be modified.
type Informer[T cache.Object] struct {
	shared   cache.TypedSharedIndexInformer[T]
	handlers prometheus.Gauge

	wanted chan struct{} // closed by the first subscription
	want   sync.Once
}

// NewInformer returns an idle informer.
func NewInformer[Listed runtime.Object, Kept cache.Object](reporter *Reporter, config InformerConfig[Listed, Kept]) *Informer[Kept] {
	source := persistent{config.Source, reporter.Logger}
	indexes := cache.Indexers{}
	maps.Copy(indexes, cache.TypedIndexersToIndexers(config.Indexes))
	if config.ByNamespace {
		indexes[cache.NamespaceIndex] = cache.MetaNamespaceIndexFunc
	}
	shared := cache.NewSharedIndexInformerWithOptions(source.listWatch(), nil, cache.SharedIndexInformerOptions{
		ObjectDescription: config.Source.Resource,
		Indexers:          indexes,
	})
	// These two fail only once the informer has started.
	_ = shared.SetWatchErrorHandlerWithContext(source.report)
	_ = shared.SetTransform(func(object any) (any, error) {
		if listed, ok := object.(Listed); ok {
			return config.Keep(listed), nil
		}
		return object, nil
	})
	return &Informer[Kept]{
		shared:   cache.NewTypedSharedIndexInformer[Kept](shared),
		handlers: reporter.handlers,
		wanted:   make(chan struct{}),
	}
}

// Run waits for the first subscription, and from then on lists and watches until ctx ends.
// Give it the process's context, never a term's.
func (i *Informer[T]) Run(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-i.wanted:
		i.shared.RunWithContext(ctx)
	}
}

// A Subscription is one term's use of an informer.
type Subscription struct {
	synced <-chan struct{}
	// Cancel returns once the handler has been removed and is no longer running.
	Cancel func()
}

// Subscribe wakes the informer if need be. It calls changed with the name of every object that
// exists, and then with that of each one that is added, updated or deleted.
func (i *Informer[T]) Subscribe(changed func(cache.ObjectName)) Subscription {
	present := func(object T) { changed(cache.NewObjectName(object.GetNamespace(), object.GetName())) }
	handler, err := i.shared.AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[T]{
		AddFunc:    present,
		UpdateFunc: func(_, object T) { present(object) },
		DeleteFunc: func(gone cache.DeletedObject[T]) { changed(gone.GetObjectName()) },
	})
	if err != nil { // the informer has stopped, so the process is ending and the term with it
		return Subscription{Cancel: func() {}}
	}
	i.handlers.Inc()
	i.want.Do(func() { close(i.wanted) })
	return Subscription{
		synced: handler.HasSyncedChecker().Done(),
		Cancel: func() {
			if cache.ShutDownEventHandler(i.shared, handler) == nil {
				i.handlers.Dec()
			}
		},
	}
}

// AwaitSync waits until each subscription has heard of every object. It is false if the term ends first.
func AwaitSync(term context.Context, subscriptions ...Subscription) bool {
	for _, subscription := range subscriptions {
		select {
		case <-subscription.synced:
		case <-term.Done():
			return false
		}
	}
	return true
}

// Get returns a cached object, or the zero value if there is none.
func (i *Informer[T]) Get(name cache.ObjectName) T {
	object, _, _ := i.shared.GetStore().GetByKey(name.String()) // an in-memory store has no errors
	kept, _ := object.(T)
	return kept
}

// All yields the cached objects in no particular order.
func (i *Informer[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, object := range i.shared.GetStore().List() {
			if !yield(object.(T)) {
				return
			}
		}
	}
}

// In returns the cached objects of some namespaces, or of all. Subscribers hear of the others when they arrive.
func (i *Informer[T]) In(namespaces []string, everywhere bool) (objects []T) {
	if everywhere {
		return slices.Collect(i.All())
	}
	for _, namespace := range namespaces {
		objects = append(objects, i.Lookup(cache.NamespaceIndex, namespace)...)
	}
	return objects
}

// Lookup returns the cached objects that have a key in one of the informer's indexes.
func (i *Informer[T]) Lookup(index, key string) []T {
	objects, err := i.shared.GetTypedIndexer().ByTypedIndex(index, key)
	if err != nil {
		panic(err) // there is no such index
	}
	return objects
}
