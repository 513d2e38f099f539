package kube_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/registry"
)

// BenchmarkFirstListing measures from a source's start to its feed's readiness. Each Service has
// a slice and two pods. Retained memory includes the values themselves.
func BenchmarkFirstListing(b *testing.B) {
	api := harness.StartAPIServer(b, harness.APIServerOptions{})
	seeded := 0
	for _, services := range []int{1000, 10000} {
		b.Run(fmt.Sprint(services), func(b *testing.B) {
			seed(b, api, seeded, services)
			seeded = services
			var retained float64
			for b.Loop() {
				b.StopTimer()
				before := liveMegabytes()
				b.StartTimer()
				stop := runUntilReady(b, newSource(b, api.Kubeconfig), 4*services)
				b.StopTimer()
				retained = liveMegabytes() - before
				stop()
				b.StartTimer()
			}
			b.ReportMetric(retained, "retained-MB")
		})
	}
}

func liveMegabytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

func runUntilReady(b *testing.B, source registry.Source, objects int) (stop func()) {
	sources := feed.New(feed.Options{})
	sources.Add(source, feed.Policy{})
	ctx, cancel := context.WithCancel(b.Context())
	ended := make(chan error, 1)
	go func() { ended <- sources.Run(ctx) }()
	<-sources.Changed()
	if batch := sources.Take(); !batch.Ready || len(batch.Records) < objects {
		b.Errorf("the first batch has %d records, and Ready is %t", len(batch.Records), batch.Ready)
	}
	return func() {
		cancel()
		if err := <-ended; err != nil {
			b.Error(err)
		}
	}
}

func seed(b *testing.B, api *harness.APIServer, from, to int) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := from; i < to; i++ {
		group.Go(func() error { return addService(b.Context(), api, i) })
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
}

func addService(ctx context.Context, api *harness.APIServer, i int) error {
	const namespace = metav1.NamespaceDefault
	name, core := fmt.Sprint("service-", i), api.Client.CoreV1()
	labels := map[string]string{"app": name, "security.istio.io/tlsMode": "istio"}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: name}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
	}
	for replica := range 2 {
		pod, err := core.Pods(namespace).Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name, "-", replica), Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app", Ports: []corev1.ContainerPort{{ContainerPort: 8080}}}}},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{fmt.Sprintf("10.%d.%d.%d", replica, i/250, 1+i%250)},
			TargetRef: &corev1.ObjectReference{Kind: registry.KindPod, Name: pod.Name},
		})
	}
	if _, err := api.Client.DiscoveryV1().EndpointSlices(namespace).Create(ctx, slice, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := core.Services(namespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": name}, Ports: []corev1.ServicePort{{Name: "http", Port: 80}}},
	}, metav1.CreateOptions{})
	return err
}
