// Package kube is the registry source for a Kubernetes cluster: its Services, EndpointSlices, pods,
// nodes and namespaces, and those of Istio's custom resources that the cluster has CRDs for.
//
// It only lists and watches. While the API server cannot be reached, the last state stands.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert"
	"github.com/fairway-mesh/fairway/registry/internal/informer"
)

// Options configure a source.
type Options struct {
	Config    *rest.Config
	ClusterID string       // the source's name
	Domain    string       // the end of Services' hostnames; "cluster.local" if empty
	Kinds     []kinds.Kind // the custom resources to read
	Logger    *slog.Logger // may be nil
	// Omit names built-in kinds not to read, such as [registry.KindNode], for an account that may not. Namespaces are always read.
	Omit []string
}

type source struct {
	Options
	core      coreclient.CoreV1Interface
	discovery discoveryclient.DiscoveryV1Interface
	metadata  metadata.Interface
	dynamic   dynamic.Interface
}

// New returns the source for one cluster. It does not connect until it is run.
func New(options Options) (registry.Source, error) {
	if options.Config == nil || options.ClusterID == "" {
		return nil, errors.New("a Kubernetes source needs a Config and a ClusterID")
	}
	options.Domain = cmp.Or(options.Domain, "cluster.local")
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler)).With("source", options.ClusterID)

	client, err := rest.HTTPClientFor(options.Config)
	if err != nil {
		return nil, fmt.Errorf("cluster %s: %w", options.ClusterID, err)
	}
	s := &source{Options: options}
	var errs [4]error
	s.core, errs[0] = coreclient.NewForConfigAndClient(options.Config, client)
	s.discovery, errs[1] = discoveryclient.NewForConfigAndClient(options.Config, client)
	s.metadata, errs[2] = metadata.NewForConfigAndClient(options.Config, client)
	s.dynamic, errs[3] = dynamic.NewForConfigAndClient(options.Config, client)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, fmt.Errorf("cluster %s: %w", options.ClusterID, err)
	}
	return s, nil
}

// Name implements [registry.Source].
func (s *source) Name() string { return s.ClusterID }

// Run implements [registry.Source].
func (s *source) Run(ctx context.Context, sink registry.Sink) error {
	gate := newSyncGate(s.ClusterID, sink)
	defer gate.close()
	informers := s.builtIn(gate)
	if len(s.Kinds) > 0 {
		custom := &customKinds{source: s, gate: gate, kindHandler: gate.add(), running: map[string]*customKind{}}
		defer custom.wait()
		informers = append(informers, custom.definitions(ctx))
	}
	var running sync.WaitGroup
	for _, i := range informers {
		running.Go(func() { i.Run(ctx) })
	}
	running.Wait()
	return nil
}

func (s *source) builtIn(gate *syncGate) []*informer.Informer {
	service := func(object *corev1.Service) (registry.Value, []registry.Problem) {
		return convert.Service(object, s.Domain, registry.ClassKubernetes)
	}
	// Nodes and namespaces matter only for their metadata, and a node's status is large.
	node := func(object *metav1.PartialObjectMetadata) (registry.Value, []registry.Problem) {
		return convert.Node(&corev1.Node{ObjectMeta: object.ObjectMeta})
	}
	namespace := func(object *metav1.PartialObjectMetadata) (registry.Value, []registry.Problem) {
		return convert.Namespace(&corev1.Namespace{ObjectMeta: object.ObjectMeta})
	}
	const unfinished = "status.phase!=Succeeded,status.phase!=Failed"
	var informers []*informer.Informer
	read := func(kind string) bool { return !slices.Contains(s.Omit, kind) }
	if read(registry.KindService) {
		informers = append(informers, informer.New(informer.Streamed[corev1.Service](s.core.RESTClient(), "services"), service,
			informer.Options{Kind: registry.KindService}, gate.add()))
	}
	if read(registry.KindEndpointSlice) {
		informers = append(informers, informer.New(informer.Streamed[discoveryv1.EndpointSlice](s.discovery.RESTClient(), "endpointslices"), convert.EndpointSlice,
			informer.Options{Kind: registry.KindEndpointSlice}, gate.add()))
	}
	if read(registry.KindPod) {
		informers = append(informers, informer.New(informer.Streamed[corev1.Pod](s.core.RESTClient(), "pods"), convert.Pods(),
			informer.Options{Kind: registry.KindPod, FieldSelector: unfinished}, gate.add()))
	}
	if read(registry.KindNode) {
		informers = append(informers, informer.New(s.metadataOf(corev1.SchemeGroupVersion.WithResource("nodes")), node,
			informer.Options{Kind: registry.KindNode}, gate.add()))
	}
	return append(informers, informer.New(s.metadataOf(corev1.SchemeGroupVersion.WithResource("namespaces")), namespace,
		informer.Options{Kind: registry.KindNamespace}, gate.add()))
}

func (s *source) metadataOf(resource schema.GroupVersionResource) informer.Client[*metav1.PartialObjectMetadata] {
	return informer.Buffered[*metav1.PartialObjectMetadata](s.metadata.Resource(resource))
}
