package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/informer"
)

const kindCRD = "CustomResourceDefinition"

// customKinds runs an informer for each custom kind for as long as the cluster has its CRD. It goes
// by the CRDs, because a 404 for the kind itself may only mean that the API server is still starting.
type customKinds struct {
	*kindHandler // that of the CRDs themselves, which delivers no records
	source       *source
	gate         *syncGate
	start        func(*informer.Informer) (stop func())
	running      map[string]*customKind // by the CRD's name
}

type customKind struct {
	informer *informer.Informer
	handler  *kindHandler
	stop     func() // returns once the informer has
}

// A definition is the value of a CRD: the kind that it defines.
type definition struct{ kinds.Kind }

// Equal implements [registry.Value]. A CRD never comes to define another kind.
func (*definition) Equal(registry.Value) bool { return true }

// definitions returns the informer of the CRDs. Those that it starts run until ctx ends.
func (c *customKinds) definitions(ctx context.Context) *informer.Informer {
	c.start = func(i *informer.Informer) func() {
		ctx, cancel := context.WithCancel(ctx)
		done := make(chan struct{})
		go func() {
			defer close(done)
			i.Run(ctx)
		}()
		return func() {
			cancel()
			<-done
		}
	}
	wanted := func(crd *metav1.PartialObjectMetadata) (registry.Value, []registry.Problem) {
		i := slices.IndexFunc(c.source.Kinds, func(k kinds.Kind) bool { return k.Plural+"."+k.Group == crd.Name })
		if i < 0 {
			return nil, nil
		}
		return &definition{c.source.Kinds[i]}, nil
	}
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	return informer.New(c.source.metadataOf(crds), wanted, informer.Options{Kind: kindCRD}, c)
}

// Apply starts and stops informers as CRDs come and go. Since it precedes Synced, the kinds that
// the cluster has at the start are all part of the source's first listing.
func (c *customKinds) Apply(records ...registry.Record) {
	for _, record := range records {
		name := record.Ref.Name
		if defined, present := record.Value.(*definition); present {
			c.source.Logger.Debug("CRD found", "name", name)
			handler := c.gate.add()
			client := informer.Buffered[*unstructured.Unstructured](&versionedClient{client: c.source.dynamic, kind: defined.Kind})
			i := informer.New(client, defined.convert, informer.Options{Kind: defined.RefKind()}, handler)
			c.running[name] = &customKind{informer: i, handler: handler, stop: c.start(i)}
			continue
		}
		c.source.Logger.Info("CRD removed", "name", name)
		kind := c.running[name]
		delete(c.running, name)
		kind.stop()
		kind.informer.Clear()
		kind.handler.remove()
	}
}

// wait stops the informers. Call it once that of the CRDs has returned.
func (c *customKinds) wait() {
	for _, kind := range c.running {
		kind.stop()
	}
}

// convert decodes one object by itself, so that a malformed one cannot fail its whole list.
func (d *definition) convert(generic *unstructured.Unstructured) (registry.Value, []registry.Problem) {
	generic.SetManagedFields(nil)
	data, err := generic.MarshalJSON()
	var object kinds.Object
	if err == nil {
		object, err = d.Decode(data)
	}
	if err != nil {
		return nil, []registry.Problem{{Severity: registry.Invalid, Reason: err.Error()}}
	}
	return d.Convert(object)
}

// A versionedClient reads a kind at the best version that is served when a listing starts.
type versionedClient struct {
	client dynamic.Interface
	kind   kinds.Kind
	chosen dynamic.ResourceInterface
}

// List implements kubeclient.Client.
func (c *versionedClient) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	if options.Continue != "" {
		return c.chosen.List(ctx, options)
	}
	for _, version := range c.kind.Versions {
		c.chosen = c.client.Resource(schema.GroupVersionResource{Group: c.kind.Group, Version: version, Resource: c.kind.Plural})
		if list, err := c.chosen.List(ctx, options); !apierrors.IsNotFound(err) {
			return list, err
		}
	}
	return nil, fmt.Errorf("its CRD serves none of the versions %s", strings.Join(c.kind.Versions, ", "))
}

// Watch implements kubeclient.Client.
func (c *versionedClient) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return c.chosen.Watch(ctx, options)
}
