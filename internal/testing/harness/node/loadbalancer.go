package node

import (
	"context"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// LoadBalancerRange is where [Node.StartLoadBalancer] takes its addresses from.
var LoadBalancerRange = netip.MustParsePrefix("10.97.0.0/16")

// StartLoadBalancer stands in for a cloud's. It gives each Service of that type the address that it
// asks for, if that is in LoadBalancerRange, or else one of its own. kube-proxy then routes it.
func (n *Node) StartLoadBalancer(t testing.TB) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	assign := func(object any) {
		service := object.(*corev1.Service).DeepCopy()
		if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
			return
		}
		address, held := loadBalancerAddress(service), service.Status.LoadBalancer.Ingress
		if len(held) == 0 || held[0].IP != address {
			service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}}
			// A conflict means that another event is on its way.
			_, _ = n.Client.CoreV1().Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{})
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(n.Client.CoreV1().RESTClient(), "services", metav1.NamespaceAll, func(*metav1.ListOptions) {}),
		ObjectType:    &corev1.Service{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: assign, UpdateFunc: func(_, object any) { assign(object) }},
	})
	done := make(chan struct{})
	go func() {
		defer close(done)
		informer.RunWithContext(ctx)
	}()
	t.Cleanup(func() {
		cancel()
		<-done
	})
}

// loadBalancerAddress ends as the cluster IP does, so that no two are the same.
func loadBalancerAddress(service *corev1.Service) string {
	if requested, _ := netip.ParseAddr(service.Spec.LoadBalancerIP); LoadBalancerRange.Contains(requested) {
		return requested.String()
	}
	prefix, own := LoadBalancerRange.Addr().As4(), netip.MustParseAddr(service.Spec.ClusterIP).As4()
	return netip.AddrFrom4([4]byte{prefix[0], prefix[1], own[2], own[3]}).String()
}
