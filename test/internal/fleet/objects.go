package fleet

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const targetPort = 8080

func (p Pod) object() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name(), Namespace: p.Service().Namespace(), Labels: p.labels()},
		Spec: corev1.PodSpec{
			NodeName:           nodeName(int(p)),
			ServiceAccountName: p.Service().Name(),
			Containers:         []corev1.Container{{Name: "app", Image: "app", Ports: []corev1.ContainerPort{{ContainerPort: targetPort}}}},
		},
		Status: corev1.PodStatus{
			Phase:      corev1.PodRunning,
			PodIP:      p.IP(),
			PodIPs:     []corev1.PodIP{{IP: p.IP()}},
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
}

// A Port is the one port of a Service. Its name says its protocol.
type Port struct {
	Name   string
	Number int32
}

// The ports of a mixed mesh. Any other has only the first.
var (
	HTTP     = Port{"http", 80}
	GRPC     = Port{"grpc", 9090}
	TCP      = Port{"tcp", 5432}
	Detected = Port{"web", 80}
)

// Mix has the ports of every ten Services of a mixed mesh.
var Mix = []Port{HTTP, HTTP, TCP, HTTP, GRPC, Detected, HTTP, TCP, HTTP, GRPC}

func serviceObject(name string, port Port) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.ServiceSpec{
			Selector: map[string]string{"app": name},
			Ports:    []corev1.ServicePort{{Name: port.Name, Port: port.Number, TargetPort: intstr.FromInt32(targetPort)}},
		},
	}
}

func sliceObject(namespace, name string, port Port, ips []string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: name, Namespace: namespace, Labels: map[string]string{discoveryv1.LabelServiceName: name}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new(port.Name), Port: new(int32(targetPort))}},
	}
	for _, ip := range ips {
		slice.Endpoints = append(slice.Endpoints, readyEndpoint(ip))
	}
	return slice
}

func readyEndpoint(ip string) discoveryv1.Endpoint {
	return discoveryv1.Endpoint{Addresses: []string{ip}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}
}

// slice lists the Service's pods, and some more addresses.
func (s Service) slice(port Port, more []string) *discoveryv1.EndpointSlice {
	slice := sliceObject(s.Namespace(), s.Name(), port, more)
	for i := range PodsPerService {
		pod := Pod(int(s)*PodsPerService + i)
		endpoint := readyEndpoint(pod.IP())
		endpoint.TargetRef = &corev1.ObjectReference{Kind: "Pod", Namespace: s.Namespace(), Name: pod.Name()}
		slice.Endpoints = append(slice.Endpoints, endpoint)
	}
	return slice
}
