package secretsource

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/kubeclient"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

var (
	missing   = credential.Absent("it does not exist")
	forbidden = credential.Absent("Fairway may not read it: add its namespace to the chart's gateways.secretNamespaces")
)

func refOfObject(name credential.Name) registry.Ref {
	return registry.Ref{Source: gatewaystate.CredentialSource, Kind: name.Kind, Namespace: name.Namespace, Name: name.Name}
}

// possible reports whether an object can have a name. In a request, an empty namespace would mean all of them.
func possible(name credential.Name) bool {
	return len(validation.IsDNS1123Label(name.Namespace)) == 0 && len(validation.IsDNS1123Subdomain(name.Name)) == 0
}

// An object is a reflector's store for one name. It keeps nothing, and passes each state on.
type object struct {
	source *Source
	name   credential.Name
	exists bool
}

func (s *Source) followObject(ctx context.Context, name credential.Name) {
	o := &object{source: s, name: name}
	if !possible(name) {
		o.deliver(missing)
		return
	}
	pause, source := firstRetry, o.listWatch()
	source.Watching = func() {
		pause = firstRetry
		s.setFault(refOfObject(name), nil)
	}
	reflector := cache.NewReflectorWithOptions(source.ForReflector(), nil, o, cache.ReflectorOptions{Name: name.String(), TypeDescription: name.Kind})
	for ; ctx.Err() == nil; pause = min(2*pause, maxRetry) {
		// A key that was read stays even when forbidden: an API server that is starting forbids everything.
		if err := reflector.ListAndWatchWithContext(ctx); apierrors.IsForbidden(err) && !o.exists {
			o.deliver(forbidden)
			s.setFault(refOfObject(name), nil)
		} else if ctx.Err() == nil {
			s.setFault(refOfObject(name), err)
		}
		sleep(ctx, wait.Jitter(pause, 1))
	}
}

func (o *object) listWatch() kubeclient.ListWatch {
	core, only := o.source.config.Core, fields.OneTermEqualSelector(metav1.ObjectNameField, o.name.Name).String()
	source := kubeclient.NewListWatch("secrets", core.Secrets(o.name.Namespace), only)
	if o.name.Kind == credential.KindConfigMap {
		source = kubeclient.NewListWatch("configmaps", core.ConfigMaps(o.name.Namespace), only)
	}
	list := source.List
	// The reflector would settle for an older state, and so perhaps for a key that has been replaced.
	source.List = func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return list(ctx, metav1.ListOptions{FieldSelector: only})
	}
	return source
}

func (o *object) deliver(value *credential.Value) {
	o.exists = !value.Absent
	if o.exists && slices.Contains(o.source.config.Signing, o.name) {
		value = &credential.Value{
			PairFault: "it holds the key of the mesh's CA, which no proxy may have",
			Roots:     value.Roots, CRL: value.CRL, RootsFault: value.RootsFault,
		}
	}
	o.source.sink.Apply(registry.Record{Ref: refOfObject(o.name), Value: value})
}

// Add implements [cache.ReflectorStore].
func (o *object) Add(stored any) error {
	switch typed := stored.(type) {
	case *corev1.Secret:
		o.deliver(credential.FromSecret(typed))
	case *corev1.ConfigMap:
		o.deliver(credential.FromConfigMap(typed))
	}
	return nil
}

// Update implements [cache.ReflectorStore].
func (o *object) Update(stored any) error { return o.Add(stored) }

// Delete implements [cache.ReflectorStore].
func (o *object) Delete(any) error {
	o.deliver(missing)
	return nil
}

// Replace implements [cache.ReflectorStore].
func (o *object) Replace(all []any, _ string) error {
	if len(all) == 0 {
		return o.Delete(nil)
	}
	return o.Add(all[0])
}

// Resync implements [cache.ReflectorStore].
func (*object) Resync() error { return nil }
