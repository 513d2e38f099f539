package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// Kubectl runs kubectl as an administrator, from the project's root, and returns its output.
func (n *Node) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return n.runClient(t, "kubectl", args)
}

// Helm is Kubectl for helm.
func (n *Node) Helm(t testing.TB, args ...string) string {
	t.Helper()
	return n.runClient(t, "helm", args)
}

// TryHelm is Helm for a command that may fail.
func (n *Node) TryHelm(t testing.TB, args ...string) (string, error) {
	t.Helper()
	return n.tryClient(t, "helm", args)
}

func (n *Node) tryClient(t testing.TB, program string, args []string) (string, error) {
	t.Helper()
	command := n.client(program, args...)
	command.Dir = harness.Root(t)
	return command.Output(t.Context())
}

func (n *Node) runClient(t testing.TB, program string, args []string) string {
	t.Helper()
	out, err := n.tryClient(t, program, args)
	harness.Must(t, err)
	return out
}

func (n *Node) client(program string, args ...string) harness.Command {
	return harness.Command{Path: n.programs[program], Args: args, Env: []string{"KUBECONFIG=" + n.Kubeconfig, "HOME=" + n.state}}
}

// InstallChart installs or upgrades the release "fairway" in istio-system, with
// further arguments for helm such as --set, and waits until it is ready.
func (n *Node) InstallChart(t testing.TB, args ...string) {
	t.Helper()
	n.Helm(t, append([]string{
		"upgrade", "--install", "fairway", "manifests/fairway", "-n", "istio-system", "--create-namespace", "--wait",
		"--timeout=" + (2 * harness.Patience).String(),
	}, args...)...)
}

// AwaitRollout waits for a workload, such as "deployment/web", to run its latest template only.
func (n *Node) AwaitRollout(t testing.TB, namespace, workload string) {
	t.Helper()
	n.Kubectl(t, "rollout", "status", "-n", namespace, workload, "--timeout="+(2*harness.Patience).String())
}

// runtimePrefix is what containerd puts before each line of a container's log.
var runtimePrefix = regexp.MustCompile(`(?m)^\S+ std(out|err) F `)

// describe says what a person would first look at.
func (n *Node) describe() string {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience/4)
	defer cancel()
	var text strings.Builder
	section := func(title, content string, lines int) {
		fmt.Fprintf(&text, "--- %s\n%s\n", title, harness.Tail(content, lines))
	}
	pods, _ := n.client("kubectl", "get", "pods", "-A", "-o", "wide").Output(ctx)
	section("pods", pods, 80)
	events, _ := n.client("kubectl", "events", "-A", "--types=Warning").Output(ctx)
	section("warnings", events, 30)
	runtimeLog, _ := os.ReadFile(filepath.Join(n.state, "containerd.log"))
	section("containerd", string(runtimeLog), 5)
	logs, _ := filepath.Glob(filepath.Join(n.state, "disk/var/log/pods/*/*/*.log"))
	for _, path := range logs {
		if log, _ := os.ReadFile(path); len(log) > 0 {
			_, title, _ := strings.Cut(path, "/var/log/pods/")
			section(title, runtimePrefix.ReplaceAllString(string(log), ""), 25)
		}
	}
	return text.String()
}

// Logs returns what a container has written.
func (n *Node) Logs(t testing.TB, pod *corev1.Pod, container string) string {
	t.Helper()
	log, err := n.Client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container}).DoRaw(t.Context())
	harness.Must(t, err)
	return string(log)
}

// Pods returns the pods that match a label selector, terminating ones included.
func (n *Node) Pods(t testing.TB, namespace, selector string) []corev1.Pod {
	t.Helper()
	list, err := n.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	harness.Must(t, err)
	return list.Items
}
