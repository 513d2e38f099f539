package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// A term is the controller for the length of one spell as leader.
type term struct {
	*Controller
	queue    *controller.Queue[gatewaystate.Object]
	wanted   atomic.Pointer[Wanted]
	followed map[string][]controller.Subscription // by kind; the handler of the CRDs owns it

	written        lockedMap[gatewaystate.Object, time.Time] // when each status last was
	applied        lockedMap[resourceKey, application]
	statusDamper   controller.Damper[gatewaystate.Object, statusContent]
	resourceDamper controller.Damper[resourceKey, digest]
}

func (t *term) wantedChanged(now Wanted) {
	before := t.wanted.Swap(&now)
	for change := range pmap.Diff(before.Objects, now.Objects) {
		switch {
		case !change.HasNew:
			t.queue.Add(change.Old.Object)
		case change.New != change.Old:
			t.queue.Add(change.New.Object)
		}
	}
	t.ownersChanged(before, &now)
	t.proxyConfigChanged(before, &now)
}

// proxyConfigChanged queues the Gateways whose pods may have to start with other settings.
func (t *term) proxyConfigChanged(before, now *Wanted) {
	kind := t.kinds[gatewaystate.KindGateway]
	if kind == nil {
		return
	}
	for _, o := range kind.objects.In(now.ProxyConfig.ChangedSince(before.ProxyConfig)) {
		t.queue.Add(gatewaystate.Object{Kind: kind.Name, Namespace: o.Namespace, Name: o.Name})
	}
}

// crdChanged follows a kind from when its CRD is first seen.
func (t *term) crdChanged(crd cache.ObjectName) {
	for name, kind := range t.kinds {
		if kind.crdName() != crd.Name {
			continue
		}
		if name == gatewaystate.KindGatewayClass {
			t.queueClasses()
		}
		if t.followed[name] == nil {
			t.followed[name] = t.follow(kind)
		}
	}
}

func (t *term) follow(kind *apiKind) []controller.Subscription {
	subscriptions := []controller.Subscription{kind.objects.Subscribe(func(name cache.ObjectName) {
		t.queue.Add(gatewaystate.Object{Kind: kind.Name, Namespace: name.Namespace, Name: name.Name})
	})}
	if kind.Name == gatewaystate.KindGateway {
		for made, resources := range t.resources {
			subscriptions = append(subscriptions, resources.Subscribe(func(name cache.ObjectName) { t.resourceChanged(resourceKey{made, name}) }))
		}
	}
	return subscriptions
}

func (t *term) unfollow() {
	for _, subscriptions := range t.followed {
		for _, subscription := range subscriptions {
			subscription.Cancel()
		}
	}
}

func (t *term) resourceChanged(key resourceKey) {
	gateway := t.applied.get(key).gateway
	if r := t.resources[key.kind].Get(key.name); r != nil {
		gateway = r.gateway
	} else {
		t.applied.delete(key)
		t.resourceDamper.Forget(key)
	}
	if gateway != "" {
		t.queue.Add(gatewaystate.Object{Kind: gatewaystate.KindGateway, Namespace: key.name.Namespace, Name: gateway})
	}
}

func (t *term) reconcile(ctx context.Context, key gatewaystate.Object) error {
	kind, wanted := t.kinds[key.Kind], t.wanted.Load()
	if kind == nil {
		return nil
	}
	o := kind.objects.Get(cache.NewObjectName(key.Namespace, key.Name))
	desired, _ := wanted.Objects.Get(key.String())
	switch {
	case o == nil:
		t.written.delete(key)
		t.statusDamper.Forget(key)
		if key.Kind == gatewaystate.KindGatewayClass {
			return t.makeClass(ctx, key.Name, wanted)
		}
		return nil
	case o.unreadable != nil:
		return fmt.Errorf("reading %s: %w", key, o.unreadable)
	case !wanted.writes(o):
		return nil
	case o.DeletionTimestamp != nil && key.Kind == gatewaystate.KindGateway:
		return nil // its resources are being deleted
	case desired == nil && key.Kind == gatewaystate.KindGateway:
		// Only a change of class says that it is no longer ours: it may just be outside our scope.
		return t.prune(ctx, o, func(_ resourceKind, r *resource) bool { return r.class != classLabelOf(o) })
	case desired == nil || desired.Generation != o.Generation:
		return nil // whichever is behind will call again
	}
	if wanted = wanted.forObject(o); desired.Controller != "" && !wanted.serves(desired.Controller) {
		return nil // it is istiod's
	}

	var infrastructure infrastructureState
	var deployErr error
	if key.Kind == gatewaystate.KindGateway {
		infrastructure, deployErr = t.deploy(ctx, o, desired.Deployment)
		if deployErr != nil && infrastructure.fault == nil {
			return deployErr // it will pass, and is no news for the status
		}
	}
	return errors.Join(deployErr, t.writeStatus(ctx, o, wanted, desired, infrastructure))
}

// A lockedMap is a map that is safe for concurrent use. The zero value is empty.
type lockedMap[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

func (m *lockedMap[K, V]) get(key K) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key]
}

func (m *lockedMap[K, V]) set(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[K]V{}
	}
	m.values[key] = value
}

func (m *lockedMap[K, V]) delete(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, key)
}
