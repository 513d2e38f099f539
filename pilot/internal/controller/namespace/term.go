package namespace

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

// ignored namespaces never hold workloads of the mesh. Istio skips the same ones.
var ignored = []string{metav1.NamespacePublic, corev1.NamespaceNodeLease, "local-path-storage"}

// A term is the controller for the length of one spell as leader. Its keys are namespaces' names.
type term struct {
	*Controller
	scope  controller.Scope
	queue  *controller.Queue[string]
	damper controller.Damper[string, delivery]
	// shared is set while another control plane keeps the same ConfigMaps, and has the last word.
	shared atomic.Bool
}

func (t *term) ownersChanged(owners revision.Owners) {
	if shared := owners.BesideIstiod() || !owners.Primary(); t.shared.Swap(shared) != shared {
		t.queueAll()
	}
}

func (t *term) queueAll() {
	for namespace := range t.namespaces.All() {
		t.queue.Add(namespace.Name)
	}
}

// rootsFor returns what a ConfigMap, which may be nil, should hold. From one that is shared nothing is
// taken away, since the other control plane's pods depend on it.
func (t *term) rootsFor(found *corev1.ConfigMap) string {
	roots, _ := t.config.Roots()
	if found == nil || !t.shared.Load() || found.Data[rootsKey] == roots {
		return roots
	}
	return including(found.Data[rootsKey], t.config.OwnRoots())
}

// A delivery is some roots in one incarnation of a namespace. To repeat it is a repair.
type delivery struct {
	namespace types.UID
	roots     string
}

func (t *term) reconcile(ctx context.Context, name string) error {
	namespace := t.namespaces.Get(cache.ObjectName{Name: name})
	if !t.serves(namespace) {
		t.damper.Forget(name)
		return nil
	}
	found := t.configMapIn(name)
	roots := t.rootsFor(found)
	wanted := delivery{namespace.UID, roots}
	if holds(found, roots) {
		t.damper.Holds(name, wanted)
		return nil
	}
	if delay := t.damper.Delay(name, wanted); delay > 0 {
		t.queue.AddAfter(name, delay)
		return nil
	}

	switch err := t.write(ctx, name, found, roots); {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil // the cache is about to say so too
	case err != nil:
		return fmt.Errorf("writing ConfigMap %s/%s: %w", name, t.config.ConfigMap, err)
	}
	t.reporter.Writes.Inc()
	if t.damper.Wrote(name, wanted) {
		t.reporter.Logger.Warn("something keeps overwriting the root ConfigMap, so repairs there are slowed",
			"namespace", name, "configMap", t.config.ConfigMap, "rival", rival(found, t.owner()),
			"remedy", "give each control plane its own discoverySelectors or --rootCertConfigMap")
	}
	return nil
}

// serves reports whether a namespace, which may be nil, should have the ConfigMap.
func (t *term) serves(namespace *metav1.ObjectMeta) bool {
	return namespace != nil && namespace.DeletionTimestamp == nil &&
		!slices.Contains(ignored, namespace.Name) && t.scope.Selectors.Selects(namespace.Labels)
}

func (t *term) configMapIn(namespace string) *corev1.ConfigMap {
	return t.configMaps.Get(cache.NewObjectName(namespace, t.config.ConfigMap))
}

// write replaces what was found, which is nil for nothing, and fails if that is out of date.
func (t *term) write(ctx context.Context, namespace string, found *corev1.ConfigMap, roots string) (err error) {
	client := t.config.Client.ConfigMaps(namespace)
	if found == nil {
		_, err = client.Create(ctx, withRoots(blank(t.config.ConfigMap), roots, t.owner()), metav1.CreateOptions{})
	} else {
		_, err = client.Update(ctx, withRoots(found, roots, t.owner()), metav1.UpdateOptions{})
	}
	return err
}

// owner tells this control plane from any other in the cluster, and is the same on every replica.
func (t *term) owner() string { return t.config.Home + "/" + t.scope.Lease() }

func (t *term) countLacking() (count int) {
	for namespace := range t.namespaces.All() {
		if found := t.configMapIn(namespace.Name); t.serves(namespace) && !holds(found, t.rootsFor(found)) {
			count++
		}
	}
	return count
}
