package install_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// page uses the dashboard through port forwarding, with only the permissions that the manual names. The gateways must be running.
func (c cluster) page(t *testing.T) {
	relay := harness.StartRelay(t, c.Address)
	kubeconfig := c.WriteKubeconfig(t, relay.Address, c.Token(t, "default", "inspector"))
	config, err := clientcmd.LoadFromFile(kubeconfig)
	harness.Must(t, err)
	for _, server := range config.Clusters {
		server.TLSServerName = harness.HostIP.String() // the relay has another address
	}
	harness.Must(t, clientcmd.WriteToFile(*config, kubeconfig))
	command := harness.Command{Path: harness.Binary(t, "fairway"), Args: []string{"dashboard", "--browser=false", "--kubeconfig=" + kubeconfig}}
	url := harness.Start(t, command).AwaitLog(t, `is at (http://\S+)\s`)[1]
	b := harness.StartBrowser(t)
	b.Open(t, url)
	tab := func(name string) { b.Enter(t, "nav [data-tab="+name+"]") }
	web, client := c.AwaitPod(t, "shop", "app=web"), c.AwaitPod(t, "shop", "app=client")

	b.Type(t, "#search", "Web.shop.:80")
	b.Type(t, "#from", "Shop ")
	b.AwaitText(t, "#main", "Service shop/web", "in namespace shop", "mTLS")
	b.Type(t, "#endpoint", web.Name)
	b.AwaitText(t, "#endpoints", web.Status.PodIP)
	tab("conflicts")
	b.AwaitText(t, "h2", "warning")
	tab("hosts")
	b.AwaitText(t, "#main", "Service shop/web", "in namespace shop")
	b.Type(t, "#search", "wbe.shop")
	b.AwaitText(t, "#hosts", "Did you mean")
	b.Enter(t, "#search")
	b.AwaitText(t, ".name.unowned", "nothing defines it")
	b.Await(t, `document.activeElement.id === "search"`)
	b.Type(t, "#search", "shop/web")
	b.AwaitText(t, "#hosts", "web.shop.svc.cluster.local")
	b.Type(t, "#search", "")

	tab("gateways")
	b.AwaitText(t, "#main", "Gateway shop/edge", "1 of 1 pod ready", "HTTPRoute shop/web", "VirtualService shop/egress")
	b.Enter(t, `#main a[href*="gateway%2Fedge"]`)
	b.AwaitText(t, ".path", "ends TLS", "HTTPRoute shop/web", web.Name, "sa/edge-fairway to", "STRICT")
	b.AwaitText(t, ".outcomes", "100% allowed")
	b.Type(t, "#caller", "pod/outsider")
	b.Type(t, "#url", "http://web.shop")
	b.AwaitText(t, "#main", "kube-proxy", "100% denied", "PeerAuthentication shop/default")
	b.Type(t, "#caller", "deploy/client")
	b.Type(t, "#url", "http://legacy.example.test")
	b.AwaitText(t, "#main", "Gateway shop/egress", "VirtualService shop/egress spec.http[1]", "100% allowed")

	tab("proxies")
	b.AwaitText(t, "#main", client.Name, "synced")
	const fresh = `!document.body.classList.contains("stale") && document.querySelector("#banner").innerText === ""`
	replicas := c.Pods(t, system, controlPlane)
	defer c.signal(t, "CONT", replicas...)
	c.signal(t, "STOP", replicas[0])
	b.AwaitText(t, "#banner", "Incomplete", replicas[0].Name)
	c.signal(t, "STOP", replicas[1])
	b.AwaitText(t, "#banner", "Out of date")
	c.signal(t, "CONT", replicas...)
	b.Await(t, fresh)

	relay.Cut()
	b.AwaitText(t, "#banner", "Out of date")
	tab("gateways")
	b.AwaitText(t, "#main", "Not known")
	relay.Restore()
	b.AwaitText(t, "#main", "Gateway shop/edge")
	b.Await(t, fresh)
}

// signal sends one to the first container of each pod.
func (c cluster) signal(t *testing.T, name string, pods ...corev1.Pod) {
	for _, pod := range pods {
		id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
		_, err := c.Command(harness.Program(t, "ctr"), "--namespace=k8s.io", "tasks", "kill", fmt.Sprint("--signal=SIG", name), id).Output(t.Context())
		harness.Must(t, err)
	}
}
