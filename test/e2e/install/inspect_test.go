package install_test

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// The user has only the permissions that the manual names.
const inspector = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: inspector}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: inspector}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: inspector}
subjects: [{kind: ServiceAccount, namespace: default, name: inspector}]`

func (c cluster) inspect(t *testing.T) {
	kubeconfig := c.WriteKubeconfig(t, c.Address, c.Token(t, "default", "inspector"))
	fairway := func(args ...string) (string, error) {
		return harness.Command{Path: harness.Binary(t, "fairway"), Args: append(args, "--kubeconfig="+kubeconfig)}.Output(t.Context())
	}
	if _, err := fairway("status"); err == nil || !strings.Contains(err.Error(), "forbidden") {
		t.Errorf("without permission: %v", err)
	}
	c.Apply(t, system, inspector)

	expect := func(args []string, patterns ...string) {
		harness.Eventually(t, "fairway "+args[0], func() error {
			out, err := fairway(args...)
			for _, pattern := range patterns {
				if err == nil && !regexp.MustCompile(pattern).MatchString(out) {
					err = fmt.Errorf("nothing matches %q in:\n%s", pattern, out)
				}
			}
			return err
		})
	}
	replicas := c.Pods(t, system, controlPlane)
	client, web := c.AwaitPod(t, "shop", "app=client"), c.AwaitPod(t, "shop", "app=web")
	expect([]string{"status"}, replicas[0].Name+`.* yes`, replicas[1].Name+`.* yes`, client.Name+`.* synced`, web.Name+`.* synced`)
	expect([]string{"explain", "web.shop"}, `Service shop/web`, web.Status.PodIP)
	expect([]string{"config", client.Name + ".shop"}, `outbound\|80\|\|legacy.example.test`)

	if _, err := harness.Get("http://" + net.JoinHostPort(replicas[0].Status.PodIP, "15014") + "/debug/fairway/status"); err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("the debug API, asked over the pod network: %v", err)
	}
}
