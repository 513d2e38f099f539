package revisions_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
)

// With -update it also writes the fixtures that harness.Stored reads.
func TestUpgradeFromTheLastReleaseKeepsRootAddressesAndSidecars(t *testing.T) {
	source := os.Getenv("PREVIOUS_RELEASE")
	if source == "" {
		t.Skip("optional peer previous-release: set PREVIOUS_RELEASE to a checkout of release 0.1.0")
	}
	archives := buildImages(t, source)
	c := start(t)
	for _, archive := range archives {
		c.LoadArchive(t, archive)
	}
	// That chart has no quota for its critical pods.
	c.helm("install", "fairway", filepath.Join(source, chart), "--create-namespace", values, "--set=controlPlane.priorityClassName=,node.priorityClassName=")
	c.deploy(map[string]string{"east": "istio-injection=enabled", "west": "istio-injection=enabled"}, "fairway")
	stored, sidecars := c.stored(), c.describeSidecars()
	if golden.Updating() {
		c.writeFixtures(source)
	}

	upgrade := "upgrade fairway " + chart + " --reuse-values"
	c.kubectl("label", "-n", "east", "authorizationpolicy/admin", "istio.io/rev=1-24")
	c.refuse(upgrade+" -n "+system, "AuthorizationPolicy east/admin", "would stop applying it")
	c.kubectl("label", "-n", "east", "authorizationpolicy/admin", "istio.io/rev-")
	// That release injected a pod that asked for it whatever its revision, and no namespace by that label alone.
	c.kubectl("label", "namespace", "default", "istio.io/rev=1-24")
	c.kubectl("create", "deployment", "idle", "-n", "default", "--image=none", "--replicas=0")
	c.kubectl("patch", "deployment/idle", "-n", "default", "-p", `{"spec": {"template": {"metadata": {"labels": {"sidecar.istio.io/inject": "true"}}}}}`)
	c.refuse(upgrade+" -n "+system, `Deployment default/idle is labelled for "1-24"`)
	c.kubectl("delete", "deployment/idle", "-n", "default")
	c.refuse("install canary "+chart+" --set=revision=canary -n "+system, "upgrade it in place first")

	c.helm(strings.Fields(upgrade)...)
	c.AwaitNoPods(t, system, "app.kubernetes.io/part-of=fairway,app.kubernetes.io/version!="+release.Version)
	if now := c.describeSidecars(); now != sidecars {
		t.Errorf("the running sidecars have changed from\n%s\nto\n%s", sidecars, now)
	}
	// The old sidecars of west can learn the new pods of east only from the new control plane.
	c.move("east", "fairway")
	if image := c.AwaitPod(t, "east", "app=web").Spec.InitContainers[0].Image; image != release.ControlPlaneImage {
		t.Errorf("a new pod has the agent of %s", image)
	}
	c.finish()
	c.requireStored(stored)
}

// buildImages does what `make images` does in a checkout, but writes nothing there.
func buildImages(t *testing.T, source string) (archives []string) {
	out := t.TempDir()
	for _, args := range [][]string{
		{"build", "-trimpath", "-buildvcs=false", "-o", out, "./pilot/cmd/fairway", "./cni/cmd/..."},
		{"run", "-trimpath", "-buildvcs=false", "./hack/images", "-arch=" + runtime.GOARCH, "-bin=" + out, "-out=" + out},
	} {
		_, err := harness.Command{Path: "go", Args: args, Dir: source, Env: []string{"CGO_ENABLED=0"}}.Output(t.Context())
		harness.Must(t, err)
	}
	archives, err := filepath.Glob(filepath.Join(out, "*.tar"))
	harness.Must(t, err)
	return archives
}

var counters = regexp.MustCompile(`counter packets \d+ bytes \d+`)

// describeSidecars changes if a pod, a proxy or a pod's rules are replaced.
func (c *cluster) describeSidecars() (text string) {
	for _, namespace := range []string{"east", "west"} {
		for _, pod := range c.Pods(c.t, namespace, "") {
			proxy := pod.Status.InitContainerStatuses[1]
			rules := harness.Nft(c.t, c.Network(c.t, &pod), "--handle", "list", "ruleset")
			text += fmt.Sprintln(pod.Name, pod.Spec.InitContainers[0].Image, proxy.ContainerID, proxy.RestartCount, counters.ReplaceAllString(rules, ""))
		}
	}
	return text
}

func (c *cluster) writeFixtures(source string) {
	write := func(name, content string) {
		path := harness.StoredPath(c.t, name)
		harness.Must(c.t, os.MkdirAll(filepath.Dir(path), 0o755))
		harness.Must(c.t, os.WriteFile(path, []byte(content), 0o644))
	}
	for name, object := range map[string]string{
		"istio-ca-secret": "secret/istio-ca-secret", "fairway-ca-state": "secret/fairway-ca-state", "root-configmap": "configmap/istio-ca-root-cert",
		"mesh-configmap": "configmap/fairway", "serviceentry": "serviceentries.v1beta1.networking.istio.io/database", "lease": "lease/fairway-leader",
	} {
		write(name+".json", c.kubectl("get", "-n", system, object, "-o=json"))
	}
	defaults, err := os.ReadFile(filepath.Join(source, chart, "values.yaml"))
	harness.Must(c.t, err)
	write("values.yaml", string(defaults))
	web := c.AwaitPod(c.t, "east", "app=web")
	write("sidecar-pod.json", c.kubectl("get", "-n", "east", "pod/"+web.Name, "-o=json"))
	write("sidecar.nft", harness.Nft(c.t, c.Network(c.t, web), "--stateless", "list", "ruleset"))

	chain, err := os.ReadFile(c.Path(node.CNIConfig))
	harness.Must(c.t, err)
	write("cni.conflist", string(chain))
	credentials, err := os.ReadFile(c.Path(filepath.Join(filepath.Dir(node.CNIConfig), "fairway-cni.credentials")))
	harness.Must(c.t, err)
	var secret struct{ Token string }
	harness.Must(c.t, json.Unmarshal(credentials, &secret))
	write("cni.credentials", strings.ReplaceAll(string(credentials), secret.Token, "TOKEN"))

	// That release captures a running pod even without a ztunnel.
	c.Apply(c.t, "default", fmt.Sprintf(clientPod, "ambient", "default", node.TestImage))
	network := c.Network(c.t, c.AwaitPod(c.t, "default", "name=ambient"))
	c.kubectl("label", "pod/ambient", "istio.io/dataplane-mode=ambient")
	harness.Eventually(c.t, "an ambient pod's rules", func() error {
		rules := harness.Nft(c.t, network, "--stateless", "list", "ruleset")
		if write("ambient.nft", rules); rules == "" {
			return errors.New("none")
		}
		return nil
	})
	c.kubectl("delete", "pod/ambient", "--grace-period=1", "--wait=false")
}
