// Package revisions_test changes the control plane of a real node's workloads under steady requests:
// to a canary, from an istiod, and from the last release.
package revisions_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
)

const (
	system = "istio-system"
	chart  = "manifests/fairway"
	// trustDomain is not the default, so the DENY holds only while every control plane has it.
	trustDomain = "example.org"
	values      = "--set=controlPlane.replicas=1,meshConfig.trustDomain=" + trustDomain
	gatewayPods = "gateway.networking.k8s.io/gateway-name=edge"
)

// peerOf has the mesh's two namespaces. Each has a server, and a client that calls the other's.
var peerOf = map[string]string{"east": "west", "west": "east"}

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

type cluster struct {
	*node.Node
	t       *testing.T
	clients int                      // made so far
	loads   map[string]*harness.Load // by where the requests come from
	sent    int                      // by the loads that have stopped
}

func start(t *testing.T) *cluster {
	c := &cluster{Node: node.Start(t), t: t, loads: map[string]*harness.Load{}}
	c.LoadFairway(t)
	c.Load(t, node.ProgramImage(t, release.EnvoyImage, "envoy", harness.Program(t, "envoy")))
	return c
}

func (c *cluster) kubectl(args ...string) string {
	c.t.Helper()
	return c.Kubectl(c.t, args...)
}

func (c *cluster) get(namespace, object, path string) string {
	c.t.Helper()
	return c.kubectl("get", "-n", namespace, object, "-o=jsonpath="+path)
}

func (c *cluster) helm(args ...string) {
	c.t.Helper()
	c.t.Log("helm", strings.Join(args, " "))
	c.Helm(c.t, append(args, "-n", system, "--wait", "--timeout="+(2*harness.Patience).String())...)
}

// applyFile applies a file of testdata, with pairs of old and new text replaced.
func (c *cluster) applyFile(namespace, name string, replacements ...string) {
	c.t.Helper()
	objects, err := os.ReadFile("testdata/" + name)
	harness.Must(c.t, err)
	// A webhook refuses until the API server trusts it.
	harness.Eventually(c.t, name, func() error {
		return c.TryApply(c.t.Context(), namespace, strings.NewReplacer(replacements...).Replace(string(objects)))
	})
}

// deploy starts both namespaces, each with a label, under STRICT and a DENY, and then their requests.
func (c *cluster) deploy(labels map[string]string, servedBy string) {
	c.t.Helper()
	c.applyFile(system, "mesh.yaml")
	for namespace, label := range labels {
		c.kubectl("create", "namespace", namespace)
		c.kubectl("label", "namespace", namespace, label)
		c.awaitInjector(namespace, servedBy)
		c.applyFile(namespace, "workloads.yaml", "PEER", peerOf[namespace])
	}
	clients := map[string]string{"east": c.addClient("east"), "west": c.addClient("west")}
	for namespace, name := range clients {
		call := c.requestsFrom(c.AwaitPod(c.t, namespace, "name="+name))
		harness.AwaitBackend(c.t, "web", call)
		c.loads[namespace] = c.startLoad(call)
	}
}

const clientPod = `
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: client, name: %[1]s}}
spec:
  serviceAccountName: %[2]s
  containers: [{name: app, image: %[3]s, resources: {requests: {cpu: 1m}, limits: {cpu: 1}}}]`

func (c *cluster) addClient(namespace string) (name string) {
	c.t.Helper()
	c.clients++
	name = fmt.Sprint("client-", c.clients)
	// A new quota refuses every pod until its controller has counted.
	harness.Eventually(c.t, name, func() error {
		return c.TryApply(c.t.Context(), namespace, fmt.Sprintf(clientPod, name, "client", node.TestImage))
	})
	return name
}

// awaitInjector waits until a namespace's new pods would connect to a Service.
func (c *cluster) awaitInjector(namespace, service string) {
	c.t.Helper()
	harness.Eventually(c.t, service+" to inject "+namespace, func() error {
		made, err := c.trialPod(c.t.Context(), namespace)
		if err == nil && !strings.Contains(made, discoveryFlag(service)) {
			err = fmt.Errorf("got %s", made)
		}
		return err
	})
}

// trialPod returns a pod as the webhooks leave it, and stores nothing.
func (c *cluster) trialPod(ctx context.Context, namespace string) (string, error) {
	made, err := c.Client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Param("dryRun", "All").
		SetHeader("Content-Type", "application/yaml").Body(fmt.Appendf(nil, clientPod, "trial", "default", node.TestImage)).DoRaw(ctx)
	return string(made), err
}

func discoveryFlag(service string) string {
	return "--discoveryAddr=" + service + "." + system + ".svc:15012"
}

// startLoad makes 20 calls a second, which leaves the CPU to the pods that have to start meanwhile.
func (c *cluster) startLoad(call echo.Call) *harness.Load {
	c.t.Helper()
	pace := time.Tick(50 * time.Millisecond)
	return harness.StartLoad(c.t, func(ctx context.Context) (echo.Reply, error) {
		<-pace
		return call(ctx)
	})
}

// requestsPerCall is how many requests a call of requestsFrom makes.
const requestsPerCall = 3

// requestsFrom returns a call that succeeds if the other namespace's server answers a client over
// mutual TLS, by HTTP and by TCP, and denies it the path /admin. No request is retried.
func (c *cluster) requestsFrom(client *corev1.Pod) echo.Call {
	c.t.Helper()
	peer := peerOf[client.Namespace]
	address, dial := c.get(peer, "service/web", "{.spec.clusterIP}"), c.Network(c.t, client).DialContext
	return func(ctx context.Context) (echo.Reply, error) {
		request := echo.Request{Address: address + ":80", Host: "web." + peer, Dial: dial}
		reply, err := request.Do(ctx)
		if err != nil {
			return reply, fmt.Errorf("HTTP: %w", err)
		}
		identity := "URI=spiffe://" + trustDomain + "/ns/" + client.Namespace + "/sa/client"
		if header := reply.Header.Get("X-Forwarded-Client-Cert"); !strings.Contains(header, identity) {
			return reply, fmt.Errorf("the server saw %q, not %s", header, identity)
		}
		request.Path = "/admin"
		if _, err = request.Do(ctx); !forbidden(err) {
			return reply, errors.Join(errors.New("/admin was not denied"), err)
		}
		if _, err = (echo.Request{Protocol: echo.TCP, Address: address + ":9000", Dial: dial}).Do(ctx); err != nil {
			return reply, fmt.Errorf("TCP: %w", err)
		}
		return reply, nil
	}
}

func forbidden(err error) bool {
	status, ok := errors.AsType[*echo.StatusError](err)
	return ok && status.Code == http.StatusForbidden
}

// openGateway starts a Gateway in west, and requests through it from outside the mesh.
func (c *cluster) openGateway(class string) {
	c.t.Helper()
	c.applyFile("west", "gateway.yaml", "CLASS", class)
	c.AwaitPod(c.t, "west", gatewayPods)
	call := echo.Request{Address: c.get("west", "service/edge-"+class, "{.spec.clusterIP}") + ":8080"}.Do
	harness.AwaitBackend(c.t, "web", call)
	c.loads["outside"] = c.startLoad(call)
}

// move relabels a namespace and replaces its pods, as docs/revisions.md says. The new client sends
// before the old one stops.
func (c *cluster) move(namespace, service string, labels ...string) {
	c.t.Helper()
	c.t.Log("moving", namespace, "to", service)
	if len(labels) > 0 {
		c.kubectl(append([]string{"label", "--overwrite", "namespace", namespace}, labels...)...)
	}
	c.awaitInjector(namespace, service)
	before, old := c.Pods(c.t, namespace, "app=client")[0], c.loads[namespace]
	server := c.AwaitPod(c.t, namespace, "app=web")
	c.kubectl("rollout", "restart", "-n", namespace, "deployment/web")
	name := c.addClient(namespace)
	c.loads[namespace] = c.startLoad(c.requestsFrom(c.AwaitPod(c.t, namespace, "name="+name)))
	c.sent += requestsPerCall * old.StopWithoutLoss(c.t).Sent
	c.kubectl("delete", "pod", "-n", namespace, before.Name, "--grace-period=1", "--wait=false")

	harness.Eventually(c.t, "every pod of "+namespace+" to be served by "+service, func() error {
		for _, pod := range c.Pods(c.t, namespace, "") {
			serves := func(container corev1.Container) bool { return slices.Contains(container.Args, discoveryFlag(service)) }
			if pod.UID == server.UID || !node.Ready(pod) || !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), serves) {
				return fmt.Errorf("%s is not, or is old or not ready", pod.Name)
			}
		}
		return nil
	})
	plaintext := echo.Request{Address: c.AwaitPod(c.t, namespace, "app=web").Status.PodIP + ":8080"}
	if _, err := echo.Call(plaintext.Do).Once(c.t.Context()); err == nil {
		c.t.Errorf("the server of %s takes plaintext under STRICT", namespace)
	}
}

// finish fails the test if any request has failed.
func (c *cluster) finish() {
	c.t.Helper()
	for _, from := range slices.Sorted(maps.Keys(c.loads)) {
		if sent := c.loads[from].StopWithoutLoss(c.t).Sent; peerOf[from] != "" {
			c.sent += requestsPerCall * sent
		} else {
			c.t.Log(sent, "requests through the gateway")
		}
	}
	c.t.Log(c.sent, "requests between the namespaces, a third of them to be denied")
}

// stored returns what every control plane must leave as it is: the root, and a ServiceEntry's addresses.
func (c *cluster) stored() string {
	c.t.Helper()
	var addresses string
	harness.Eventually(c.t, "the entry's addresses", func() error {
		if addresses = c.get(system, "serviceentry/database", "{.status.addresses}"); addresses == "" {
			return errors.New("none")
		}
		return nil
	})
	return addresses + "\n" + c.get("east", "configmap/istio-ca-root-cert", "{.metadata.resourceVersion} {.data}") +
		"\n" + c.get(system, "secret/istio-ca-secret", "{.metadata.resourceVersion}")
}

func (c *cluster) requireStored(want string) {
	c.t.Helper()
	if got := c.stored(); got != want {
		c.t.Errorf("the addresses or the root have changed from\n%s\nto\n%s", want, got)
	}
}

// requireNoFight fails if Fairway wrote an object as often as only a fight explains.
func (c *cluster) requireNoFight() {
	c.t.Helper()
	writes := map[string]int{}
	for _, event := range c.AuditLog(c.t) {
		object := event.ObjectRef
		if !strings.HasPrefix(event.User.Username, "system:serviceaccount:"+system+":fairway") || event.ResponseStatus.Code >= 300 {
			continue
		}
		if slices.Contains([]string{"create", "update", "patch"}, event.Verb) &&
			slices.Contains([]string{"configmaps", "serviceentries", "gatewayclasses", "httproutes"}, object.Resource) {
			writes[object.Resource+" "+object.Namespace+"/"+object.Name]++
		}
	}
	for object, count := range writes {
		if count > 5 {
			c.t.Errorf("Fairway wrote %s %d times", object, count)
		}
	}
	c.t.Log("Fairway's writes:", writes)
}
