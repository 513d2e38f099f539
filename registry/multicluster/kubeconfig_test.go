package multicluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// kubeconfig adds fields to the user and the cluster of a minimal kubeconfig.
func kubeconfig(user, cluster string) []byte {
	return fmt.Appendf(nil, `
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
users: [{name: a, user: {token: hunter2, %s}}]
clusters: [{name: a, cluster: {server: "https://remote.test", %s}}]`, user, cluster)
}

var refusedKubeconfigs = map[string][]byte{
	"has exec":                  kubeconfig("exec: {apiVersion: client.authentication.k8s.io/v1, command: get-token, interactiveMode: Never}", ""),
	"has auth-provider":         kubeconfig("auth-provider: {name: oidc}", ""),
	"has tokenFile":             kubeconfig("tokenFile: token", ""),
	"has client-certificate":    kubeconfig("client-certificate: cert.pem", ""),
	"has client-key":            kubeconfig("client-key: key.pem", ""),
	"has certificate-authority": kubeconfig("", "certificate-authority: ca.pem"),
	"proxy-url":                 kubeconfig("", "proxy-url: 'ftp://me:hunter2@proxy.test'"),
	"current-context":           nil,
	"not a kubeconfig":          []byte("kind: hunter2"),
}

func TestKubeconfigsThatAreRefused(t *testing.T) {
	for reason, text := range refusedKubeconfigs {
		if _, err := parseKubeconfig(text); err == nil || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no credential", err, reason)
		}
	}
}

func FuzzAcceptedKubeconfigsAreSelfContained(f *testing.F) {
	f.Add(kubeconfig("", ""))
	for _, text := range refusedKubeconfigs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := parseKubeconfig(text)
		if err == nil && (c.ExecProvider != nil || c.AuthProvider != nil || c.BearerTokenFile+c.CAFile+c.CertFile+c.KeyFile != "") {
			t.Errorf("accepted %v", c)
		}
	})
}

func TestEachClusterGoesToTheOldestUsableSecret(t *testing.T) {
	good, bad := kubeconfig("", ""), kubeconfig("tokenFile: token", "")
	plan := makePlan(map[string]*secret{
		"old":   {time.Unix(1, 0), map[string][]byte{"east": good, "west": bad, "north": bad}},
		"new":   {time.Unix(2, 0), map[string][]byte{"east": good, "west": good, "local": good}},
		"empty": {},
	}, func(id string) bool { return id == "local" })

	got := map[string]string{}
	for id, claim := range plan.clusters {
		got[id] = claim.secret
	}
	for name, problems := range plan.problems {
		for _, problem := range problems {
			got[name+" "+problem.Field] = string(problem.Severity)
		}
	}
	want := map[string]string{
		"east": "old", "west": "new", "north": "old",
		"old data.west": "invalid", "old data.north": "invalid",
		"new data.east": "warning", "new data.local": "warning", "empty data": "warning",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
