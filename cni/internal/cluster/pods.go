// Package cluster is the node agent's side of the Kubernetes API. It says of each answer whether it
// comes from a cache, which may lag the runtime, or from the API server.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/kubeclient"
)

const (
	uidIndex = "uid"
	// resync is how often every pod is reported as changed, so that its rules are checked again.
	resync = 2 * time.Minute
)

// ErrGone means that the API server has no such pod, or another one under its name.
var ErrGone = errors.New("the API server does not have the pod")

// Pods are one node's pods, and the labels of all namespaces.
type Pods struct {
	client           coreclient.CoreV1Interface
	pods, namespaces cache.SharedIndexInformer
}

// NewPods returns pods that are not being watched yet.
func NewPods(client coreclient.CoreV1Interface, node string) *Pods {
	pods := kubeclient.NewListWatch("pods", client.Pods(metav1.NamespaceAll), fields.OneTermEqualSelector("spec.nodeName", node).String())
	namespaces := kubeclient.NewListWatch("namespaces", client.Namespaces(), "")
	return &Pods{
		client: client,
		pods: cache.NewSharedIndexInformer(pods.ForReflector(), &corev1.Pod{}, resync,
			cache.Indexers{
				cache.NamespaceIndex: cache.MetaNamespaceIndexFunc,
				uidIndex:             func(pod any) ([]string, error) { return []string{uidOf(pod)}, nil },
			}),
		namespaces: cache.NewSharedIndexInformer(namespaces.ForReflector(), &corev1.Namespace{}, 0, nil),
	}
}

func uidOf(pod any) string {
	if tombstone, ok := pod.(cache.DeletedFinalStateUnknown); ok {
		pod = tombstone.Obj
	}
	return string(pod.(*corev1.Pod).UID)
}

// Watch fills the caches until ctx ends, and calls changed with the UID of each pod that has come,
// gone or changed, or whose namespace has. It must not block.
func (p *Pods) Watch(ctx context.Context, changed func(uid string)) error {
	pod := func(pod any) { changed(uidOf(pod)) }
	_, podErr := p.pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: pod, DeleteFunc: pod,
		// After a gap in the watch, a new pod of the same name arrives as an update of the old one.
		UpdateFunc: func(old, current any) { pod(old); pod(current) },
	})
	namespace := func(namespace any) {
		pods, _ := p.pods.GetIndexer().ByIndex(cache.NamespaceIndex, namespace.(*corev1.Namespace).Name)
		for _, inside := range pods {
			pod(inside)
		}
	}
	_, namespaceErr := p.namespaces.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: namespace, UpdateFunc: func(_, current any) { namespace(current) },
	})
	if err := errors.Join(podErr, namespaceErr); err != nil {
		return err
	}
	var running sync.WaitGroup
	running.Go(func() { p.pods.RunWithContext(ctx) })
	running.Go(func() { p.namespaces.RunWithContext(ctx) })
	running.Wait()
	return nil
}

// AwaitSync reports whether the caches were filled before ctx ended.
func (p *Pods) AwaitSync(ctx context.Context) bool {
	return cache.WaitForCacheSync(ctx.Done(), p.pods.HasSynced, p.namespaces.HasSynced)
}

// AllCached returns the node's pods.
func (p *Pods) AllCached() (pods []*member.Pod) {
	for _, pod := range p.pods.GetStore().List() {
		pods = append(pods, trim(pod.(*corev1.Pod)))
	}
	return pods
}

// Cached returns the pod with a UID, or nil.
func (p *Pods) Cached(uid string) *member.Pod {
	found, _ := p.pods.GetIndexer().ByIndex(uidIndex, uid)
	if len(found) == 0 {
		return nil
	}
	return trim(found[0].(*corev1.Pod))
}

// CachedLabels returns a namespace's labels.
func (p *Pods) CachedLabels(namespace string) (map[string]string, error) {
	found, exists, _ := p.namespaces.GetStore().GetByKey(namespace)
	if !exists {
		return nil, fmt.Errorf("namespace %s has not arrived from the API server", namespace)
	}
	return found.(*corev1.Namespace).Labels, nil
}

// Fetch asks the API server for a pod. Without a UID, any pod of that name will do.
func (p *Pods) Fetch(ctx context.Context, namespace, name, uid string) (*member.Pod, error) {
	found, err := p.client.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, ErrGone
	}
	if err != nil {
		return nil, fmt.Errorf("asking the API server for the pod: %w", err)
	}
	pod := trim(found)
	if !pod.Is(uid) {
		return nil, fmt.Errorf("%w: the one of that name has UID %s, not %s", ErrGone, pod.UID, uid)
	}
	return pod, nil
}

// FetchLabels asks the API server for a namespace's labels.
func (p *Pods) FetchLabels(ctx context.Context, namespace string) (map[string]string, error) {
	found, err := p.client.Namespaces().Get(ctx, namespace, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("asking the API server for the namespace: %w", err)
	}
	return found.Labels, nil
}

// Annotate sets a pod's redirection annotation, or removes it if the value is empty. The UID in the
// patch keeps it off a later pod of the same name.
func (p *Pods) Annotate(ctx context.Context, pod *member.Pod, value string) error {
	encoded := "null"
	if value != "" {
		encoded = `"` + value + `"`
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%s}}}`, pod.UID, capture.RedirectionAnnotation, encoded)
	// The status subresource lets annotations through, but no change to what the pod runs.
	_, err := p.client.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("annotating the pod on the API server: %w", err)
	}
	return nil
}

// trim goes by way of JSON, so that the agent sees exactly what the plugin would.
func trim(pod *corev1.Pod) *member.Pod {
	lean := *pod
	lean.ManagedFields = nil
	encoded, _ := json.Marshal(&lean)
	var trimmed member.Pod
	_ = json.Unmarshal(encoded, &trimmed) // the API server has checked that user ids fit
	return &trimmed
}
