package install_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// The namespace enforces the restricted Pod Security Standard, so a sidecar with any privilege is refused.
func (c cluster) talkOverMutualTLS(t *testing.T) {
	c.awaitWebhooks(t)
	c.applyFile(t, "shop", "shop.yaml")
	c.startPod(t, "outsider", false)
	client := c.AwaitPod(t, "shop", "app=client")
	c.awaitMutualTLS(t, client, "shop/sa/client")
	harness.AwaitBackend(t, "web", c.CallFrom(client, echo.Request{Protocol: echo.GRPC, Address: "web:7070"}))
	harness.AwaitBackend(t, "web", c.CallFrom(client, echo.Request{Protocol: echo.TCP, Address: "web:9000"}))
}

// awaitMutualTLS waits for web to answer a pod, and checks who web's sidecar says that both are.
func (c cluster) awaitMutualTLS(t *testing.T, from *corev1.Pod, account string) {
	t.Helper()
	c.AwaitPod(t, "shop", "app=web")
	harness.Eventually(t, "mutual TLS from "+from.Name, func() error {
		reply, err := c.CallFrom(from, echo.Request{Address: "web.shop:80"}).Once(t.Context())
		if err != nil {
			return err
		}
		header := reply.Header.Get("X-Forwarded-Client-Cert")
		for _, want := range []string{"By=spiffe://cluster.local/ns/shop/sa/web", "URI=spiffe://cluster.local/ns/" + account} {
			if !slices.Contains(strings.Split(header, ";"), want) {
				return fmt.Errorf("%q lacks %s", header, want)
			}
		}
		return nil
	})
}

func (c cluster) reachServiceEntry(t *testing.T) {
	c.Apply(t, "shop", fmt.Sprintf(`
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: legacy}
spec:
  hosts: [legacy.example.test]
  ports: [{name: http, number: 80, protocol: HTTP, targetPort: 8080}]
  resolution: STATIC
  endpoints: [{address: %s}]`, c.AwaitPod(t, "default", "app=outsider").Status.PodIP))
	harness.AwaitBackend(t, "outsider", c.CallFrom(c.AwaitPod(t, "shop", "app=client"), echo.Request{Address: "legacy.example.test:80"}))
}

var hungUp = regexp.MustCompile(`testapp: .*(connection reset|EOF)`)

// STRICT stays on, so every later pod of web shows that its probes pass under it.
func (c cluster) refuseOutsider(t *testing.T) {
	plaintext := c.CallFrom(c.AwaitPod(t, "default", "app=outsider"), echo.Request{Address: "web.shop:80"})
	harness.AwaitBackend(t, "web", plaintext)
	c.Apply(t, "shop", `{apiVersion: security.istio.io/v1, kind: PeerAuthentication, metadata: {name: default}, spec: {mtls: {mode: STRICT}}}`)
	harness.Eventually(t, "web's sidecar to hang up", func() error {
		_, err := plaintext.Once(t.Context())
		if err != nil && hungUp.MatchString(err.Error()) {
			return nil
		}
		return fmt.Errorf("the request ended with: %w", err)
	})
	c.awaitMutualTLS(t, c.AwaitPod(t, "shop", "app=client"), "shop/sa/client")
}

// The application restarts last: its new endpoint can only come from a control plane that the
// client's sidecar has found again.
func (c cluster) restartWithoutLoss(t *testing.T) {
	address := c.Kubectl(t, "get", "-n", "shop", "service/web", "-o=jsonpath={.spec.clusterIP}")
	dial := c.Network(t, c.AwaitPod(t, "shop", "app=client")).DialContext
	during := func(name, namespace, selector string, change func(t *testing.T)) {
		t.Run(name, func(t *testing.T) {
			loads := []*harness.Load{
				harness.StartLoad(t, echo.Request{Address: address + ":80", Host: "web", Dial: dial}.Do),
				harness.StartLoad(t, echo.Request{Address: address + ":9000", Protocol: echo.TCP, Dial: dial}.Do),
			}
			old := c.Pods(t, namespace, selector)
			change(t)
			c.awaitGone(t, old)
			for _, load := range loads {
				t.Logf("%d requests", load.StopWithoutLoss(t).Sent)
			}
		})
	}
	restart := func(namespace, workload string) func(*testing.T) {
		return func(t *testing.T) {
			c.Kubectl(t, "rollout", "restart", "-n", namespace, workload)
			c.AwaitRollout(t, namespace, workload)
		}
	}
	during("control plane", system, controlPlane, restart(system, "deployment/fairway"))
	during("helm upgrade", system, "app.kubernetes.io/part-of=fairway", func(t *testing.T) {
		c.InstallChart(t, "--set=controlPlane.replicas=1,controlPlane.podAnnotations.upgraded=yes,node.podAnnotations.upgraded=yes")
	})
	c.applyFile(t, "default", "job.yaml") // to run meanwhile
	during("application", "shop", "app=web", restart("shop", "deployment/web"))

	if restarts := c.AwaitPod(t, "shop", "app=web").Status.ContainerStatuses[0].RestartCount; restarts > 0 {
		t.Errorf("web was restarted %d times: its liveness probe fails under STRICT", restarts)
	}
}

func (c cluster) awaitGone(t *testing.T, pods []corev1.Pod) {
	t.Helper()
	args := []string{"wait", "--for=delete", "--timeout=" + harness.Patience.String(), "-n", pods[0].Namespace}
	for _, pod := range pods {
		args = append(args, "pod/"+pod.Name)
	}
	c.Kubectl(t, args...)
}

// Its init container calls web, which is STRICT.
func (c cluster) finishJob(t *testing.T) {
	c.Kubectl(t, "wait", "job/migrate", "--for=condition=Complete", "--timeout="+harness.Patience.String())
	if reply := c.Logs(t, &c.Pods(t, "default", "app=migrate")[0], "fetch"); !strings.Contains(reply, "URI=spiffe://cluster.local/ns/default/sa/default") {
		t.Errorf("the init container got %s", reply)
	}
}
