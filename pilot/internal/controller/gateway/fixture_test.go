package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/config/proxyconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/inject"
)

const userAgent = "controller"

var plurals = map[string]string{
	gatewaystate.KindGatewayClass: "gatewayclasses", gatewaystate.KindGateway: "gateways", gatewaystate.KindHTTPRoute: "httproutes",
}

// A fixture is a leading controller on a real API server. The test plays the mesh.
type fixture struct {
	*harness.APIServer

	mu      sync.Mutex
	objects pmap.Editor[*gatewaystate.Desired]
	istio   bool
	proxies proxyconfig.Catalog
	changed func(Wanted)
}

func start(t *testing.T) *fixture {
	f := &fixture{APIServer: harness.StartAPIServer(t, harness.APIServerOptions{WithoutIstioCRDs: true, Audit: true})}
	asController := *f.Config
	asController.UserAgent = userAgent
	following := make(chan struct{})
	config := Config{
		Client: f.Dynamic, Metadata: metadata.NewForConfigOrDie(&asController),
		Proxy:  inject.Settings{AgentImage: "agent", EnvoyImage: "envoy", PullPolicy: "Never", RootConfigMap: "roots"},
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Registerer: prometheus.NewRegistry(),
		Follow: func(changed func(Wanted)) func() {
			f.changed = changed
			close(following)
			return func() {}
		},
	}
	for name, plural := range plurals {
		config.Kinds = append(config.Kinds, kinds.Kind{Group: gatewayv1.GroupName, Name: name, Plural: plural, Versions: []string{"v9", "v1"}})
	}
	c := New(config)
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	running.Go(func() { c.Run(ctx) })
	running.Go(func() { c.Lead(ctx, controller.Scope{}) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	<-following
	return f
}

func (f *fixture) want(desired ...gatewaystate.Desired) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, d := range desired {
		f.objects.Set(d.Object.String(), &d)
	}
	f.changed(Wanted{Objects: f.objects.Map(), ServesIstio: f.istio, ProxyConfig: f.proxies})
}

func (f *fixture) read(ctx context.Context, key gatewaystate.Object) (*object, error) {
	resource := schema.GroupVersionResource{Group: gatewayv1.GroupName, Version: "v1", Resource: plurals[key.Kind]}
	generic, err := f.Dynamic.Resource(resource).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return readObject(generic), nil
}

// await waits until what describe says of an object is want.
func (f *fixture) await(t *testing.T, key gatewaystate.Object, want string, describe func(*object) string) (o *object) {
	t.Helper()
	harness.Eventually(t, key.String(), func() (err error) {
		if o, err = f.read(t.Context(), key); err == nil && describe(o) != want {
			return fmt.Errorf("got %q, want %q, in %+v", describe(o), want, o.status)
		}
		return err
	})
	return o
}

// addGateway applies a Gateway with further fields, and has the mesh accept it with port 80.
func (f *fixture) addGateway(t *testing.T, namespace, metadata, spec string) gatewaystate.Desired {
	t.Helper()
	f.Apply(t, namespace, fmt.Sprintf(`
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, %s}
spec: {gatewayClassName: fairway, listeners: [{name: http, port: 80, protocol: HTTP}], %s}`, metadata, spec))
	key := gatewaystate.Object{Kind: gatewaystate.KindGateway, Namespace: namespace, Name: "edge"}
	o, err := f.read(t.Context(), key)
	harness.Must(t, err)
	desired := gatewaystate.Desired{
		Object: key, Generation: o.Generation, Conditions: holding("Accepted", "Programmed"),
		Listeners:  []gatewayv1.ListenerStatus{{Name: "http", Conditions: holding("Accepted"), SupportedKinds: []gatewayv1.RouteGroupKind{{Kind: "HTTPRoute"}}}},
		Deployment: &gatewaystate.Deployment{Ports: []gatewaystate.Port{{Number: 80, Protocol: gatewayv1.HTTPProtocolType}}},
	}
	f.want(desired)
	return desired
}

// setReady plays the Deployment's controller.
func (f *fixture) setReady(t *testing.T, namespace, name string) {
	t.Helper()
	harness.Eventually(t, "the Deployment", func() error {
		client := f.Client.AppsV1().Deployments(namespace)
		deployment, err := client.Get(t.Context(), name, metav1.GetOptions{})
		if err == nil {
			deployment.Status.Replicas, deployment.Status.ReadyReplicas, deployment.Status.AvailableReplicas = 1, 1, 1
			_, err = client.UpdateStatus(t.Context(), deployment, metav1.UpdateOptions{})
		}
		return err
	})
}

func (f *fixture) statusWrites(t *testing.T, namespace string) (count int) {
	for _, event := range f.AuditLog(t) {
		if event.UserAgent == userAgent && event.Verb == "patch" && event.ObjectRef.Namespace == namespace {
			count++
		}
	}
	return count
}

func holding(types ...string) (conditions []metav1.Condition) {
	for _, name := range types {
		conditions = append(conditions, metav1.Condition{Type: name, Status: metav1.ConditionTrue, Reason: name})
	}
	return conditions
}

func programmedOf(o *object) metav1.Condition {
	if c := meta.FindStatusCondition(o.status.Conditions, "Programmed"); c != nil && c.ObservedGeneration == o.Generation {
		return *c
	}
	return metav1.Condition{}
}

// programmed describes a Gateway by the reason of that condition, and its addresses.
func programmed(o *object) string {
	text := programmedOf(o).Reason
	for _, address := range o.status.Addresses {
		text += " " + address.Value
	}
	return text
}
