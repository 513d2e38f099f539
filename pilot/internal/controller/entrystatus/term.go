package entrystatus

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
)

// A term is the controller for the length of one spell as leader.
type term struct {
	*Controller
	allocator allocator
	queue     *controller.Queue[cache.ObjectName]
	damper    controller.Damper[cache.ObjectName, digest]
	refreshed chan struct{} // receives after the cache has changed
	owners    atomic.Pointer[revision.Owners]
}

func (t *term) ownersChanged(owners revision.Owners) {
	reassigned := owners.ReassignedSince(*t.owners.Swap(&owners))
	for _, e := range t.entries.In(reassigned.Namespaces, reassigned.Everywhere) {
		t.queue.Add(e.name())
	}
}

func (t *term) findingsChanged(ref registry.Ref) {
	if ref.Kind == registry.KindServiceEntry && ref.Source == t.config.Cluster {
		t.queue.Add(cache.NewObjectName(ref.Namespace, ref.Name))
	}
}

// entryChanged also queues whoever holds one of the entry's addresses, and may have to give it up.
func (t *term) entryChanged(name cache.ObjectName) {
	select {
	case t.refreshed <- struct{}{}:
	default:
	}
	t.queue.Add(name)
	e := t.entries.Get(name)
	if e == nil {
		return
	}
	addresses := slices.Clone(e.declared)
	for _, held := range e.held {
		addresses = append(addresses, held.Address)
	}
	for _, ip := range addresses {
		for _, holder := range t.entries.Lookup(byHeld, ip.String()) {
			t.queue.Add(holder.name())
		}
	}
}

func (t *term) reconcile(ctx context.Context, name cache.ObjectName) error {
	e := t.entries.Get(name)
	problems, lost, known := t.config.Mesh.Findings(registry.Ref{
		Source: t.config.Cluster, Kind: registry.KindServiceEntry, Namespace: name.Namespace, Name: name.Name,
	})
	owners := t.owners.Load()
	if e == nil || !known || owners.Self.Excludes(e.revision) || owners.Claim(e.Namespace, e.revision) == revision.None {
		t.damper.Forget(name)
		return nil
	}
	if len(e.served) == 0 && len(problems) == 0 {
		return nil // the mesh has yet to see this version, and will call when it has
	}

	addresses, poolErr := t.allocator.addressesFor(e)
	if owners.BesideIstiod() {
		addresses = onlyAdding(e.addresses, addresses)
	}
	wanted := status{addresses, conditionFor(e, problems, lost)}
	content := wanted.digest(e)
	if wanted.storedIn(e) {
		t.damper.Holds(name, content)
		return poolErr
	}
	if delay := t.damper.Delay(name, content); delay > 0 {
		t.queue.AddAfter(name, delay)
		return nil
	}
	if err := t.write(ctx, e, wanted); err != nil {
		return fmt.Errorf("writing the status of ServiceEntry %s: %w", name, err)
	}
	if t.damper.Wrote(name, content) {
		t.reporter.Logger.Warn("something keeps overwriting a ServiceEntry's status, so repairs there are slowed",
			"serviceEntry", name.String(), "remedy", "give each control plane its own discoverySelectors")
	}
	return poolErr
}

// write stores a status, and fails if the entry has changed since it was read.
func (t *term) write(ctx context.Context, e *entry, s status) error {
	patch, err := s.patch(e)
	if err != nil {
		return err
	}
	written, err := t.config.Client.Resource(resource).Namespace(e.Namespace).
		Patch(ctx, e.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return err
	}
	t.reporter.Writes.Inc()
	if written.GetResourceVersion() == e.ResourceVersion || s.sameAddresses(e) {
		return nil
	}
	return t.awaitNewer(ctx, e)
}

// awaitNewer waits for the cache to move past a version. Until it shows a write, the addresses in
// that write look free to the next entry.
func (t *term) awaitNewer(ctx context.Context, old *entry) error {
	for {
		if cached := t.entries.Get(old.name()); cached == nil || cached.ResourceVersion != old.ResourceVersion {
			return nil
		}
		select {
		case <-t.refreshed:
		case <-ctx.Done():
			return fmt.Errorf("it is written, but the watch has not shown it: %w", ctx.Err())
		}
	}
}
