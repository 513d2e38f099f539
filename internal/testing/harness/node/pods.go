package node

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// AwaitPod waits for a ready pod that matches a label selector and is not terminating.
func (n *Node) AwaitPod(t testing.TB, namespace, selector string) *corev1.Pod {
	t.Helper()
	var found *corev1.Pod
	harness.Eventually(t, fmt.Sprintf("a ready pod in %s with %s", namespace, selector), func() error {
		pods := n.Pods(t, namespace, selector)
		i := slices.IndexFunc(pods, Ready)
		if i < 0 {
			return fmt.Errorf("none among %d", len(pods))
		}
		found = &pods[i]
		return nil
	})
	return found
}

// AwaitNoPods waits until no pod matches a label selector.
func (n *Node) AwaitNoPods(t testing.TB, namespace, selector string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("the pods in %s with %q to go", namespace, selector), func() error {
		if pods := n.Pods(t, namespace, selector); len(pods) > 0 {
			return fmt.Errorf("%d are left, such as %s", len(pods), pods[0].Name)
		}
		return nil
	})
}

// Ready reports whether a pod is ready and not terminating.
func Ready(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Exec runs a command in a pod's first container and returns its standard output.
func (n *Node) Exec(ctx context.Context, pod *corev1.Pod, command ...string) (string, error) {
	args := []string{"exec", "-n", pod.Namespace, pod.Name, "-c", pod.Spec.Containers[0].Name, "--"}
	return n.client("kubectl", append(args, command...)...).Output(ctx)
}

// CallFrom makes a request from a pod of TestImage, with that pod's DNS.
func (n *Node) CallFrom(pod *corev1.Pod, request echo.Request) echo.Call {
	return func(ctx context.Context) (reply echo.Reply, err error) {
		encoded, err := json.Marshal(request)
		if err != nil {
			return reply, err
		}
		out, err := n.Exec(ctx, pod, "testapp", "call", string(encoded))
		if err != nil {
			return reply, err
		}
		err = json.Unmarshal([]byte(out), &reply)
		return reply, err
	}
}

// Network opens a running pod's network namespace, for the test to dial from or
// look into. It stays open until the test ends, even if the pod goes.
func (n *Node) Network(t testing.TB, pod *corev1.Pod) *harness.Pod {
	t.Helper()
	ip, err := netip.ParseAddr(pod.Status.PodIP)
	harness.Must(t, err)
	paths, _ := filepath.Glob(n.Path("/run/netns/*"))
	i := slices.IndexFunc(paths, func(path string) bool { return holdsAddress(path, ip.AsSlice()) })
	if i < 0 {
		t.Fatalf("no network namespace has %s, the address of pod %s", ip, pod.Name)
	}
	return harness.OpenPod(t, paths[i], ip)
}

func holdsAddress(path string, ip net.IP) bool {
	namespace, err := netns.GetFromPath(path)
	if err != nil {
		return false
	}
	defer namespace.Close()
	handle, err := netlink.NewHandleAt(namespace)
	if err != nil {
		return false
	}
	defer handle.Close()
	addresses, _ := handle.AddrList(nil, netlink.FAMILY_ALL)
	return slices.ContainsFunc(addresses, func(address netlink.Addr) bool { return address.IP.Equal(ip) })
}
