package install_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
)

func (c cluster) readChain(t *testing.T) []byte {
	t.Helper()
	chain, err := os.ReadFile(c.Path(node.CNIConfig))
	harness.Must(t, err)
	return chain
}

// writeChain does what a primary CNI does when it restarts.
func (c cluster) writeChain(t *testing.T, chain []byte) {
	t.Helper()
	path := c.Path(node.CNIConfig)
	harness.Must(t, os.WriteFile(path+".new", chain, 0o644))
	harness.Must(t, os.Rename(path+".new", path))
}

// By now the upgrade has restarted the agent.
func (c cluster) repairChain(t *testing.T) {
	once := func() error {
		if entries := c.pluginEntries(t); entries != 1 {
			return fmt.Errorf("the plugin is in the chain %d times", entries)
		}
		return nil
	}
	harness.Must(t, once())
	c.writeChain(t, []byte(node.PrimaryCNI))
	harness.Eventually(t, "the repair", once)
}

func (c cluster) waitForAgent(t *testing.T) {
	placeAgent := func(value string) {
		c.Kubectl(t, "patch", "-n", system, "daemonset/fairway-node", `-p={"spec": {"template": {"spec": {"nodeSelector": {"stopped": `+value+`}}}}}`)
	}
	placeAgent(`"yes"`)
	c.AwaitNoPods(t, system, nodeAgent)
	if entries := c.pluginEntries(t); entries != 1 {
		t.Fatalf("the stopped agent left the plugin in the chain %d times", entries)
	}
	chained := c.readChain(t)

	c.writeChain(t, []byte(node.PrimaryCNI))
	c.startPod(t, "missed", true)
	harness.Eventually(t, "the init check to hold the pod that missed the plugin", func() error {
		statuses := c.pod(t, "missed").Status.InitContainerStatuses
		if len(statuses) == 0 {
			return errors.New("it has not started")
		}
		for _, state := range []corev1.ContainerState{statuses[0].State, statuses[0].LastTerminationState} {
			if state.Terminated != nil && state.Terminated.ExitCode == 126 {
				return nil
			}
		}
		return fmt.Errorf("so far %v", &statuses[0])
	})

	c.writeChain(t, chained)
	c.startPod(t, "plain", false)
	c.AwaitPod(t, "default", "app=plain")
	c.startPod(t, "blocked", true)
	harness.Eventually(t, "the plugin to name the agent as the cause", func() error {
		events, err := c.Client.CoreV1().Events("default").List(t.Context(), metav1.ListOptions{
			FieldSelector: "involvedObject.name=blocked,reason=FailedCreatePodSandBox",
		})
		if err == nil && (len(events.Items) == 0 || !strings.Contains(events.Items[0].Message, "fairway-node")) {
			err = fmt.Errorf("events: %v", events.Items)
		}
		return err
	})
	for _, name := range []string{"missed", "blocked"} {
		if status := c.pod(t, name).Status; status.Phase != corev1.PodPending {
			t.Fatalf("pod %s did not wait: %v", name, &status)
		}
	}

	placeAgent("null")
	for _, name := range []string{"missed", "blocked"} {
		c.awaitMutualTLS(t, c.AwaitPod(t, "default", "app="+name), "default/sa/default")
	}
}

// The folder holds the chain's first plugin, so only containerd's own configuration shows that it is wrong.
func (c cluster) misplacePlugin(t *testing.T) {
	const wrong = "/var/lib/cni/unread"
	harness.Must(t, errors.Join(os.MkdirAll(c.Path(wrong), 0o755), os.WriteFile(c.Path(wrong+"/ptp"), nil, 0o755)))
	agent := c.Helm(t, "template", "fairway", "manifests/fairway", "-n", system, "--set=node.cniBinDir="+wrong,
		"--show-only=templates/quota.yaml", "--show-only=templates/node.yaml", "--show-only=templates/node-rbac.yaml")
	c.Apply(t, system, agent)
	harness.Eventually(t, "the agent to name the value", func() error {
		_, err := harness.Get("http://" + harness.HostPort(harness.HostIP, 15016) + "/ready")
		if want := "node.cniBinDir (--cniBinDir) is " + wrong + ", but containerd looks for plugins in /opt/cni/bin"; err == nil || !strings.Contains(err.Error(), want) {
			return errors.Join(errors.New("it does not"), err)
		}
		return nil
	})
	c.startPod(t, "despite", false)
	c.AwaitPod(t, "default", "app=despite")
	if entries := c.pluginEntries(t); entries != 0 {
		t.Errorf("the plugin is in the chain %d times", entries)
	}
	c.Delete(t, system, agent)
	c.AwaitNoPods(t, system, nodeAgent)
}
