package gateway

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

const (
	made      = "edge-fairway"
	clusterIP = "annotations: {networking.istio.io/service-type: ClusterIP}"
)

func TestOnARealAPIServer(t *testing.T) {
	f := start(t)
	f.InstallGatewayCRDs(t, "standard")                                       // only once the controller runs
	t.Run("a change of the proxies' settings is rolled out", f.proxySettings) // alone, since it concerns every Gateway
	for name, test := range map[string]func(*testing.T){
		"the class istio is made only when no istiod has it": f.classes,
		"a label takes over what istiod made":                f.takeOver,
		"a Gateway is programmed once it answers":            f.programmed,
		"resources are repaired, and others' fields stay":    f.repair,
		"another's Service is reported and left alone":       f.foreignService,
		"a bad annotation is named":                          f.badAnnotation,
		"a change of name or class removes the old ones":     f.prune,
		"another controller's entry stays":                   f.foreignParent,
		"changes are batched, and only changes are written":  f.batches,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (f *fixture) proxySettings(t *testing.T) {
	namespace := f.Namespace(t)
	f.addGateway(t, namespace, "", "")
	awaitArg := func(arg string) {
		harness.Eventually(t, arg, func() error {
			deployment, err := f.Client.AppsV1().Deployments(namespace).Get(t.Context(), made, metav1.GetOptions{})
			if err == nil && !slices.Contains(deployment.Spec.Template.Spec.Containers[0].Args, arg) {
				return fmt.Errorf("its agent has %q", deployment.Spec.Template.Spec.Containers[0].Args)
			}
			return err
		})
	}
	awaitArg("--concurrency=0")
	f.proxies.Config = new(meshconfig.Config)
	f.proxies.Config.Proxy.Concurrency = new(int32(3))
	f.want()
	awaitArg("--concurrency=3")
}

func (f *fixture) classes(t *testing.T) {
	own, istio := gatewaystate.Object{Kind: "GatewayClass", Name: "fairway"}, gatewaystate.Object{Kind: "GatewayClass", Name: "istio"}
	f.want(gatewaystate.Desired{Object: own, Generation: 1, Conditions: holding("Accepted")})
	f.await(t, own, strconv.Itoa(len(supported)), func(o *object) string { return strconv.Itoa(len(o.status.SupportedFeatures)) })
	if _, err := f.read(t.Context(), istio); !apierrors.IsNotFound(err) {
		t.Errorf("the class istio beside an istiod: %v", err)
	}
	f.mu.Lock()
	f.istio = true
	f.mu.Unlock()
	f.want()
	f.await(t, istio, "istio", func(o *object) string { return o.Name })
}

func (f *fixture) programmed(t *testing.T) {
	namespace := f.Namespace(t)
	f.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+", labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	key := f.addGateway(t, namespace, "", `addresses: [{value: 192.0.2.7}], infrastructure: {labels: {team: a}, annotations: {sidecar.istio.io/proxyImage: other}}`).Object
	f.await(t, key, "AddressNotAssigned", programmed)
	assign := func(ip string) {
		_, err := f.Client.CoreV1().Services(namespace).Patch(t.Context(), made, types.MergePatchType,
			[]byte(`{"status": {"loadBalancer": {"ingress": [{"ip": "`+ip+`"}]}}}`), metav1.PatchOptions{}, "status")
		harness.Must(t, err)
	}
	assign("192.0.2.7")
	f.await(t, key, "Pending", programmed)
	f.setReady(t, namespace, made)
	gateway := f.await(t, key, "Programmed 192.0.2.7", programmed)
	if message := programmedOf(gateway).Message; !strings.Contains(message, "proxyImage has no effect") {
		t.Errorf("the message is %q", message)
	}
	assign("192.0.2.8")
	f.await(t, key, "AddressNotUsable 192.0.2.8", programmed)

	service, err := f.Client.CoreV1().Services(namespace).Get(t.Context(), made, metav1.GetOptions{})
	harness.Must(t, err)
	if service.Spec.LoadBalancerIP != "192.0.2.7" || service.Labels["team"] != "a" || service.OwnerReferences[0].UID != gateway.UID || service.Spec.Ports[1].Port != 80 {
		t.Errorf("the Service is %v", service)
	}
	deployment, err := f.Client.AppsV1().Deployments(namespace).Get(t.Context(), made, metav1.GetOptions{})
	harness.Must(t, err)
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	if pod.Labels["team"] != "a" || pod.Spec.Containers[0].Image != "envoy" || pod.Spec.ServiceAccountName != made {
		t.Errorf("the pod is %v", pod)
	}
	pod.Name = "restricted"
	_, err = f.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	harness.Must(t, err)
}

func (f *fixture) repair(t *testing.T) {
	namespace := f.Namespace(t)
	f.await(t, f.addGateway(t, namespace, clusterIP, "").Object, "Pending", programmed)
	client := f.Client.AppsV1().Deployments(namespace)
	_, err := client.Patch(t.Context(), made, types.StrategicMergePatchType,
		[]byte(`{"spec": {"replicas": 3, "template": {"spec": {"containers": [{"name": "istio-proxy", "image": "other"}]}}}}`), metav1.PatchOptions{})
	harness.Must(t, err)
	harness.Must(t, f.Client.CoreV1().Services(namespace).Delete(t.Context(), made, metav1.DeleteOptions{}))
	harness.Eventually(t, "the repairs", func() error {
		deployment, err := client.Get(t.Context(), made, metav1.GetOptions{})
		harness.Must(t, err)
		if spec := deployment.Spec; *spec.Replicas != 3 || spec.Template.Spec.Containers[0].Image != "envoy" {
			return fmt.Errorf("%d replicas of %s", *spec.Replicas, spec.Template.Spec.Containers[0].Image)
		}
		_, err = f.Client.CoreV1().Services(namespace).Get(t.Context(), made, metav1.GetOptions{})
		return err
	})
}

func (f *fixture) foreignService(t *testing.T) {
	const foreign = `{apiVersion: v1, kind: Service, metadata: {name: edge-fairway}, spec: {ports: [{port: 5432}]}}`
	namespace := f.Namespace(t)
	f.Apply(t, namespace, foreign)
	key := f.addGateway(t, namespace, clusterIP, "").Object
	if message := programmedOf(f.await(t, key, "NoResources", programmed)).Message; !strings.Contains(message, "Service "+namespace+"/"+made) {
		t.Errorf("the message is %q", message)
	}
	service, err := f.Client.CoreV1().Services(namespace).Get(t.Context(), made, metav1.GetOptions{})
	if err != nil || len(service.Spec.Ports) != 1 || len(service.OwnerReferences) > 0 {
		t.Errorf("the Service is %v: %v", service, err)
	}
	f.Delete(t, namespace, foreign)
	f.await(t, key, "Pending", programmed)
}

func (f *fixture) badAnnotation(t *testing.T) {
	key := f.addGateway(t, f.Namespace(t), "annotations: {networking.istio.io/service-type: Cloud}", "").Object
	if message := programmedOf(f.await(t, key, "Invalid", programmed)).Message; !strings.Contains(message, `service-type "Cloud": use one of`) {
		t.Errorf("the message is %q", message)
	}
}

func (f *fixture) prune(t *testing.T) {
	namespace := f.Namespace(t)
	awaitServices := func(want string) {
		harness.Eventually(t, "the Services", func() error {
			list, err := f.Client.CoreV1().Services(namespace).List(t.Context(), metav1.ListOptions{})
			harness.Must(t, err)
			var names []string
			for _, service := range list.Items {
				names = append(names, service.Name)
			}
			if strings.Join(names, " ") != want {
				return fmt.Errorf("got %q, want %q", names, want)
			}
			return nil
		})
	}
	key := f.addGateway(t, namespace, "", "").Object
	awaitServices(made)
	f.addGateway(t, namespace, "annotations: {gateway.istio.io/name-override: renamed}", "")
	awaitServices(made + " renamed")
	f.setReady(t, namespace, "renamed")
	awaitServices("renamed")

	f.Apply(t, namespace, `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: edge},
  spec: {gatewayClassName: other, listeners: [{name: http, port: 80, protocol: HTTP}]}}`)
	f.mu.Lock()
	f.objects.Delete(key.String())
	f.mu.Unlock()
	f.want()
	awaitServices("")
}

func (f *fixture) foreignParent(t *testing.T) {
	key := gatewaystate.Object{Kind: "HTTPRoute", Namespace: f.Namespace(t), Name: "web"}
	f.Apply(t, key.Namespace, `
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec: {parentRefs: [{name: theirs}, {name: edge}]}
status:
  parents:
  - parentRef: {name: theirs}
    controllerName: example.com/other
    conditions: [{type: Accepted, status: "True", reason: Theirs, message: "", lastTransitionTime: "2020-01-01T00:00:00Z"}]`)
	parents := func(o *object) (text string) {
		for _, p := range o.status.Parents {
			text += fmt.Sprintf("%s:%s:%d ", p.ParentRef.Name, p.Conditions[0].Reason, p.Conditions[0].ObservedGeneration)
		}
		return text
	}
	f.want(gatewaystate.Desired{Object: key, Generation: 1, Parents: []gatewayv1.RouteParentStatus{{
		ParentRef: gatewayv1.ParentReference{Name: "edge"}, ControllerName: gatewaystate.FairwayController, Conditions: holding("Accepted"),
	}}})
	f.await(t, key, "theirs:Theirs:0 edge:Accepted:1 ", parents)
	f.want(gatewaystate.Desired{Object: key, Generation: 1})
	f.await(t, key, "theirs:Theirs:0 ", parents)
}

func (f *fixture) batches(t *testing.T) {
	namespace := f.Namespace(t)
	desired := f.addGateway(t, namespace, clusterIP, "")
	first, began := f.await(t, desired.Object, "Pending", programmed), time.Now()
	for routes := range int32(201) {
		listener := desired.Listeners[0]
		listener.AttachedRoutes = routes
		desired.Listeners = []gatewayv1.ListenerStatus{listener}
		f.want(desired)
	}
	last := f.await(t, desired.Object, "200", func(o *object) string { return fmt.Sprint(o.status.Listeners[0].AttachedRoutes) })
	if writes, most := f.statusWrites(t, namespace), 3+int(time.Since(began)/statusInterval); writes == 0 || writes > most {
		t.Errorf("%d writes, want at most %d", writes, most)
	}
	if before, after := programmedOf(first).LastTransitionTime, programmedOf(last).LastTransitionTime; !before.Equal(&after) {
		t.Errorf("lastTransitionTime went from %v to %v", before, after)
	}
	// What the API server has stored and defaulted must need no further write.
	again := merge{&Wanted{}, &desired, metav1.Now()}.status(last.status, infrastructureState{
		fault: &fault{gatewayv1.GatewayReasonPending, programmedOf(last).Message},
	})
	if !again.equal(last.status) {
		t.Errorf("it would write %+v over %+v", again, last.status)
	}
}
