package cni_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func (n *node) config() string {
	text, err := os.ReadFile(n.path("conf/10-primary.conflist"))
	harness.Must(n.t, err)
	return string(text)
}

func (n *node) taints() (keys []string) {
	found, err := n.api.Client.CoreV1().Nodes().Get(background, n.system, metav1.GetOptions{})
	harness.Must(n.t, err)
	for _, taint := range found.Spec.Taints {
		keys = append(keys, taint.Key)
	}
	return keys
}

// revoke removes an account's binding, and waits until that has taken effect.
func (n *node) revoke(account string) {
	n.api.Delete(n.t, "", fmt.Sprintf(binding, n.system, account))
	harness.Eventually(n.t, "the binding to lapse", func() error {
		review, err := n.api.Client.AuthorizationV1().SubjectAccessReviews().Create(background, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + n.system + ":" + account,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "pods"},
			},
		}, metav1.CreateOptions{})
		if err == nil && review.Status.Allowed {
			return fmt.Errorf("%s may still read pods", account)
		}
		return err
	})
}

func TestStartupTaintStaysUntilThePluginIsChained(t *testing.T) {
	n := newNode(t)
	const halfWritten = `{"cniVersion": "1.0.0", "plug`
	harness.Must(t, os.WriteFile(n.path("conf/10-primary.conflist"), []byte(halfWritten), 0o644))
	n.launchAgent()
	n.agent.AwaitLog(t, "cannot be read.*10-primary.conflist")
	if err := n.ready(); err == nil || !strings.Contains(err.Error(), "10-primary.conflist") {
		t.Errorf("readiness is %v", err)
	}
	if taints := strings.Join(n.taints(), " "); !strings.Contains(taints, "cni.istio.io/not-ready") || n.config() != halfWritten {
		t.Fatalf("the taints are %s, and the configuration is %s", taints, n.config())
	}

	harness.Must(t, os.WriteFile(n.path("conf/10-primary.conflist"), []byte(primaryConfig), 0o644))
	harness.Eventually(t, "the taint to be lifted", func() error {
		if taints := strings.Join(n.taints(), " "); strings.Contains(taints, "cni.istio.io") || !strings.Contains(taints, "other") {
			return fmt.Errorf("the taints are %s", taints)
		}
		return nil
	})
	harness.Must(t, n.ready())
}

func TestChainIsRepaired(t *testing.T) {
	n, _ := startNode(t)
	chained := n.config()
	harness.Must(t, os.WriteFile(n.path("conf/10-primary.conflist"), []byte(primaryConfig), 0o644))
	harness.Must(t, os.Remove(n.path("bin/fairway-cni")))
	harness.Eventually(t, "the repair", func() error {
		if got := n.config(); got != chained {
			return fmt.Errorf("the configuration is %s", got)
		}
		_, err := os.Stat(n.path("bin/fairway-cni"))
		return err
	})
	n.createPod(n.ambient, "web").start().wantCaptured()
}

func TestStopLeavesTheChainOnlyOnUninstall(t *testing.T) {
	const daemonSet = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: fairway-node}}`
	for name, c := range map[string]struct {
		before func(*node)
		leaves bool
	}{
		"restart": {before: func(*node) {}},
		"API server failing": {before: func(n *node) {
			n.gate.intercept.Store(new(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
				w.WriteHeader(http.StatusServiceUnavailable)
			}))
		}},
		"only the pod is refused": {before: func(n *node) { n.revoke("fairway-node") }},
		"DaemonSet deleted":       {before: func(n *node) { n.api.Delete(n.t, n.system, daemonSet) }, leaves: true},
		"RBAC deleted first":      {before: func(n *node) { n.revoke("fairway-node"); n.revoke("fairway-cni") }, leaves: true},
	} {
		t.Run(name, func(t *testing.T) {
			n, _ := startNode(t)
			old := n.createPod(n.ambient, "old").start()
			chained := n.config()
			cni, list := n.cni()
			c.before(n)
			harness.Must(t, n.agent.Stop(t))

			_, credentialsErr := os.Stat(n.path("conf/fairway-cni.credentials"))
			if !c.leaves {
				if n.config() != chained || credentialsErr != nil || len(n.exempted()) != 2 {
					t.Errorf("left configuration %s, credentials %v and probe set %v", n.config(), credentialsErr, n.exempted())
				}
				return
			}
			if rules := n.nft(nil, "list", "ruleset"); n.config() != primaryConfig || credentialsErr == nil || rules != "" {
				t.Errorf("left configuration %s, credentials %v and rules %s", n.config(), credentialsErr, rules)
			}
			harness.Must(t, cni.DelNetworkList(t.Context(), list, old.conf())) // with the chain that set it up
			harness.Must(t, n.createPod(n.ambient, "new").newSandbox().add())
		})
	}
}

func TestSecondAgentOnANodeIsRefused(t *testing.T) {
	n, _ := startNode(t)
	_, err := harness.Command{Path: harness.StaticBinary(t, "fairway-node"), Args: n.args}.Output(t.Context())
	if err == nil || !strings.Contains(err.Error(), "another fairway-node is running") {
		t.Errorf("got %v", err)
	}
	n.createPod(n.ambient, "web").start().wantCaptured()
}
