package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

var errTaken = errors.New("it exists, and Fairway did not make it for this Gateway")

type digest [sha256.Size]byte

// An application is the last write of a resource in this term.
type application struct {
	gateway string
	content digest
	version string // that the resource had afterwards
}

// deploy brings a Gateway's resources up to date. An error that needs a person is also the state's fault.
func (t *term) deploy(ctx context.Context, gateway *object, wanted *gatewaystate.Deployment) (infrastructureState, error) {
	if wanted == nil {
		return t.leftRunning(gateway, nil), nil
	}
	proxy := t.config.Proxy.For(t.wanted.Load().ProxyConfig, gateway.Namespace, podMetadata(sharedMetadata(gateway)).Labels)
	rendered, err := render(gateway, wanted.Ports, proxy)
	if err != nil {
		return t.leftRunning(gateway, &fault{gatewayv1.GatewayReasonInvalid, err.Error()}), nil
	}
	service, deployment, err := t.applyAll(ctx, gateway, rendered)
	if err != nil {
		return t.leftRunning(gateway, faultOf(err)), err
	}
	state := observe(gateway, rendered, service, deployment)
	if !deployment.available {
		return state, nil // those of a former name serve until then
	}
	return state, t.prune(ctx, gateway, func(kind resourceKind, r *resource) bool { return r.Name != rendered.nameOf(kind) })
}

func (t *term) applyAll(ctx context.Context, gateway *object, rendered infrastructure) (service, deployment *resource, err error) {
	if service, err = t.apply(ctx, gateway, services, rendered.service); err != nil {
		return nil, nil, err
	}
	// An account that somebody has prepared is used as it is.
	if _, err = t.apply(ctx, gateway, accounts, rendered.account); err != nil && !errors.Is(err, errTaken) {
		return nil, nil, err
	}
	deployment, err = t.apply(ctx, gateway, deployments, rendered.deployment)
	return service, deployment, err
}

// leftRunning is the state of a Gateway that cannot be deployed as it now is. What it has stays,
// since a load balancer's address would not come back once the mistake is mended.
func (t *term) leftRunning(gateway *object, why *fault) infrastructureState {
	state := infrastructureState{fault: why}
	if len(t.madeFor(gateway, services)) > 0 {
		state.addresses = gateway.status.Addresses
	}
	return state
}

// faultOf returns nil for an error that passes by itself.
func faultOf(err error) *fault {
	switch {
	case errors.Is(err, errTaken):
		return &fault{gatewayv1.GatewayReasonNoResources, fmt.Sprintf(
			"%v; delete it, or choose another name with the annotation %s. If istiod made it, name this revision in the Gateway's label %s",
			err, gatewaystate.NameAnnotation, revision.Label)}
	case apierrors.IsForbidden(err):
		return &fault{gatewayv1.GatewayReasonNoResources, fmt.Sprintf("%v; see the namespace's quota, and the chart's gateways.deployNamespaces", err)}
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return &fault{gatewayv1.GatewayReasonInvalid, err.Error()}
	}
	return nil
}

// A rendering is one of the objects of an infrastructure.
type rendering interface {
	runtime.Object
	metav1.Object
}

// apply writes the fields that Fairway sets, unless neither they nor the resource have changed
// since it last did. Fields that others have set stay.
func (t *term) apply(ctx context.Context, gateway *object, kind resourceKind, typed rendering) (*resource, error) {
	key := resourceKey{kind, cache.MetaObjectToName(typed)}
	client := t.config.Client.Resource(kind.GroupVersionResource).Namespace(gateway.Namespace)
	stored := t.resources[kind].Get(key.name)
	if stored == nil { // the cache holds only Fairway's own
		if found, err := client.Get(ctx, key.name.Name, metav1.GetOptions{}); err == nil {
			stored = readResource(found)
		} else if !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("cannot read %s: %w", key, err)
		}
	}
	if service, ok := typed.(*corev1.Service); ok && stored != nil {
		keepPortNames(service, stored.portNames)
	}
	desired, err := toUnstructured(typed)
	if err != nil {
		return nil, err
	}
	encoded, err := desired.MarshalJSON()
	if err != nil {
		return nil, err
	}
	content := digest(sha256.Sum256(encoded))
	if stored != nil {
		if stored.gateway != gateway.Name && !t.takesOver(gateway, stored) {
			return nil, fmt.Errorf("cannot make %s: %w", key, errTaken)
		}
		if t.applied.get(key) == (application{gateway.Name, content, stored.version}) {
			return stored, nil
		}
		if delay := t.resourceDamper.Delay(key, content); delay > 0 {
			t.queue.AddAfter(gatewaystate.Object{Kind: gatewaystate.KindGateway, Namespace: gateway.Namespace, Name: gateway.Name}, delay)
			return stored, nil
		}
		desired.SetResourceVersion(stored.ResourceVersion)
	}
	// Without force, an object that somebody has made since the look above is not overwritten.
	result, err := client.Apply(ctx, key.name.Name, desired, metav1.ApplyOptions{FieldManager: t.managerOf(gateway), Force: stored != nil})
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", key, err)
	}
	written := readResource(result)
	t.applied.set(key, application{gateway.Name, content, written.version})
	if stored == nil || stored.version != written.version {
		t.reporter.Writes.Inc()
		if t.resourceDamper.Wrote(key, content) {
			t.warnContested(key.String())
		}
	}
	return written, nil
}

func (t *term) madeFor(gateway *object, kind resourceKind) []*resource {
	return t.resources[kind].Lookup(byGateway, gateway.Namespace+"/"+gateway.Name)
}

// prune deletes those of a Gateway's resources that are obsolete. Kubernetes itself deletes those
// of a Gateway that is gone.
func (t *term) prune(ctx context.Context, gateway *object, obsolete func(resourceKind, *resource) bool) error {
	for _, kind := range resourceKinds {
		for _, r := range t.madeFor(gateway, kind) {
			if !obsolete(kind, r) {
				continue
			}
			err := t.config.Client.Resource(kind.GroupVersionResource).Namespace(r.Namespace).Delete(ctx, r.Name, *metav1.NewRVDeletionPrecondition(r.ResourceVersion))
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("deleting %s %s/%s: %w", kind.name, r.Namespace, r.Name, err)
			}
		}
	}
	return nil
}
