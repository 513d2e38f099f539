package fleet

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// A Mesh is the generated content of an API server. Its methods that take a context are safe for concurrent use.
type Mesh struct {
	API            *harness.APIServer
	Services, Pods int

	client kubernetes.Interface
	ports  []Port // which its Services have in turn
}

func (m *Mesh) portOf(s Service) Port { return m.ports[int(s)%len(m.ports)] }

// StartMesh starts an API server with a number of Services, their pods and their endpoints.
func StartMesh(t testing.TB, services int) *Mesh {
	t.Helper()
	return StartMeshOf(t, services, HTTP)
}

// StartMeshOf is StartMesh with Services that have each of the ports in turn.
func StartMeshOf(t testing.TB, services int, ports ...Port) *Mesh {
	t.Helper()
	m := &Mesh{API: harness.StartAPIServer(t, harness.APIServerOptions{}), Services: services, ports: ports}
	config := *m.API.Config
	config.ContentType = "application/vnd.kubernetes.protobuf"
	m.client = kubernetes.NewForConfigOrDie(&config)

	ctx := t.Context()
	harness.Must(t, m.addNamespace(ctx, RootNamespace))
	InParallel(t, Nodes, func(n int) error {
		_, err := m.client.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName(n)}}, metav1.CreateOptions{})
		return err
	})
	m.GrowPods(t, services*PodsPerService)
	m.restore(t, m.client.DiscoveryV1().RESTClient(), "endpointslices", services, func(n int) stored { return Service(n).slice(m.portOf(Service(n)), nil) })
	InParallel(t, services, func(n int) error {
		_, err := m.client.CoreV1().Services(Service(n).Namespace()).Create(ctx, serviceObject(Service(n).Name(), m.portOf(Service(n))), metav1.CreateOptions{})
		return err
	})
	return m
}

// InParallel calls do for each number below n, a few at a time, and fails the test on an error.
func InParallel(t testing.TB, n int, do func(int) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	harness.Must(t, group.Wait())
}

func (m *Mesh) addNamespace(ctx context.Context, name string) error {
	_, err := m.client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return err
}

// GrowPods adds ready pods until there are total.
func (m *Mesh) GrowPods(t testing.TB, total int) {
	t.Helper()
	ctx, first := t.Context(), m.Pods
	if m.Pods = max(first, total); m.Pods == first {
		return
	}
	InParallel(t, total-first, func(n int) error {
		if pod := first + n; pod%(ServicesPerNamespace*PodsPerService) == 0 {
			return m.addNamespace(ctx, Pod(pod).Service().Namespace())
		}
		return nil
	})
	m.restore(t, m.client.CoreV1().RESTClient(), "pods", total-first, func(n int) stored { return Pod(first + n).object() })
}

// SetEndpoints gives a Service its pods, and some more addresses.
func (m *Mesh) SetEndpoints(ctx context.Context, s Service, more ...string) error {
	_, err := m.client.DiscoveryV1().EndpointSlices(s.Namespace()).Update(ctx, s.slice(m.portOf(s), more), metav1.UpdateOptions{})
	return err
}

// AddService makes a Service with one endpoint. It can be repeated after an error.
func (m *Mesh) AddService(ctx context.Context, namespace, name, ip string) error {
	return m.AddServiceOn(ctx, namespace, name, HTTP, ip)
}

// AddServiceOn is AddService with any port.
func (m *Mesh) AddServiceOn(ctx context.Context, namespace, name string, port Port, ip string) error {
	_, err := m.client.CoreV1().Services(namespace).Create(ctx, serviceObject(name, port), metav1.CreateOptions{})
	if err == nil || apierrors.IsAlreadyExists(err) {
		_, err = m.client.DiscoveryV1().EndpointSlices(namespace).Create(ctx, sliceObject(namespace, name, port, []string{ip}), metav1.CreateOptions{})
	}
	return unless(apierrors.IsAlreadyExists, err)
}

// RemoveService undoes AddService. It can be repeated after an error.
func (m *Mesh) RemoveService(ctx context.Context, namespace, name string) error {
	return errors.Join(
		unless(apierrors.IsNotFound, m.client.CoreV1().Services(namespace).Delete(ctx, name, metav1.DeleteOptions{})),
		unless(apierrors.IsNotFound, m.client.DiscoveryV1().EndpointSlices(namespace).Delete(ctx, name, metav1.DeleteOptions{})))
}

func unless(expected func(error) bool, err error) error {
	if expected(err) {
		return nil
	}
	return err
}

// Annotate changes a pod in a way that means nothing to a mesh.
func (m *Mesh) Annotate(ctx context.Context, p Pod, value string) error {
	return m.patchPod(ctx, p, fmt.Sprintf(`{"metadata": {"annotations": {"example.com/note": %q}}}`, value))
}

// SetRevision changes what a pod reports itself as in telemetry, which concerns no other pod or Service.
func (m *Mesh) SetRevision(ctx context.Context, p Pod, revision string) error {
	return m.patchPod(ctx, p, fmt.Sprintf(`{"metadata": {"labels": {"service.istio.io/canonical-revision": %q}}}`, revision))
}

func (m *Mesh) patchPod(ctx context.Context, p Pod, patch string) error {
	_, err := m.client.CoreV1().Pods(p.Service().Namespace()).Patch(ctx, p.Name(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// Token returns a token of the service account that a Service's pods run as, for the control plane.
func (m *Mesh) Token(ctx context.Context, s Service) (string, error) {
	accounts := m.client.CoreV1().ServiceAccounts(s.Namespace())
	_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: s.Name()}}, metav1.CreateOptions{})
	if unless(apierrors.IsAlreadyExists, err) != nil {
		return "", err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{"istio-ca"}}}
	issued, err := accounts.CreateToken(ctx, s.Name(), request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return issued.Status.Token, nil
}
