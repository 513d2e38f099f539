package inspect_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"

	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

const cartV1 = "outbound|80|v1|cart.shop.svc.cluster.local"

func connect(t *testing.T, replica *harness.Discovery, pod string, inspect func(xdstest.Response, xdstest.Config) error) *xdstest.Client {
	node := &corev3.Node{Id: "sidecar~10.244.0.5~" + pod + ".shop~shop.svc.cluster.local"}
	return xdstest.Connect(t, xdstest.Options{Address: replica.Address(t, "grpcAddr"), Node: node, Inspect: inspect})
}

// awaitOutput runs a command until it prints all the texts.
func awaitOutput(t *testing.T, args []string, texts ...string) (out string, code int) {
	t.Helper()
	harness.Eventually(t, "fairway "+args[0], func() error {
		out, code, _ = fairway(t, args...)
		if slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(out, text) }) || strings.Contains(out, "pending") {
			return errors.New(out)
		}
		return nil
	})
	return out, code
}

func TestStatusAndConfigSpanReplicas(t *testing.T) {
	one, two := harness.StartDiscovery(t, "--configDir="+meshDir), harness.StartDiscovery(t, "--configDir="+meshDir)
	servers := "--server=" + one.Address(t, "monitoringAddr") + "," + two.Address(t, "monitoringAddr")
	connect(t, one, "content", nil).AwaitComplete(t)
	if _, code := awaitOutput(t, []string{"status", servers}, "synced"); code != 0 {
		t.Errorf("with all well, exit code %d", code)
	}

	connect(t, two, "picky", func(r xdstest.Response, _ xdstest.Config) error {
		if r.TypeURL == xds.ClusterType {
			return fmt.Errorf("cluster %s: \x1b[31mnot to my taste", cartV1)
		}
		return nil
	})
	out, code := awaitOutput(t, []string{"status", servers}, "rejecting")
	if code != 1 {
		t.Errorf("with a rejection, exit code %d", code)
	}
	hostname, _ := os.Hostname()
	out = regexp.MustCompile(`(\S) {2,}`).ReplaceAllString(strings.ReplaceAll(out, hostname, "replica"), "$1  ")
	golden.Compare(t, "testdata/status.txt", out)

	out, _, _ = fairway(t, "config", "content.shop", servers, "--resource", "v1", "-o", "json")
	if !strings.Contains(out, `"cluster_name": "`+cartV1) || !strings.Contains(out, "192.0.2.40") || strings.Contains(out, "virtualInbound") {
		t.Errorf("config in full:\n%s", out)
	}
	out, _, _ = fairway(t, "config", "content", servers)
	golden.Compare(t, "testdata/config.txt", out)
	if _, code, _ := fairway(t, "config", "absent", servers); code != 1 {
		t.Errorf("for an unknown proxy, exit code %d", code)
	}

	one.Kill()
	if out, code, _ := fairway(t, "status", servers); code != 1 || !strings.Contains(out, "refused") || !strings.Contains(out, "picky.shop") {
		t.Errorf("with a replica down, exit code %d:\n%s", code, out)
	}
	if out, code, _ := fairway(t, "explain", "cart.shop", servers); code != 0 {
		t.Errorf("with a replica down, explain ends with %d:\n%s", code, out)
	}
}

func TestARejectedSharedResourceIsTracedToWhatChanged(t *testing.T) {
	dir := t.TempDir()
	harness.Must(t, os.CopyFS(dir, os.DirFS(meshDir)))
	replica := harness.StartDiscovery(t, "--configDir="+dir)
	connect(t, replica, "picky", func(r xdstest.Response, held xdstest.Config) error {
		if r.TypeURL == xds.RouteType && held.Has(xds.RouteType, "80") {
			return errors.New("no")
		}
		return nil
	}).AwaitComplete(t)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "more.yaml"), []byte(`apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: culprit, namespace: shop}
spec: {hosts: [front.example.com], http: [{route: [{destination: {host: cart}}]}]}`), 0o600))
	awaitOutput(t, []string{"status", "--server=" + replica.Address(t, "monitoringAddr")}, "rejects RouteConfiguration 80", "From VirtualService shop/culprit")
}

func TestStatusShowsAFileThatHasStoppedParsing(t *testing.T) {
	dir := t.TempDir()
	replica := harness.StartDiscovery(t, "--configDir="+dir)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "broken.yaml"), []byte("kind: [Service"), 0o600))
	if _, code := awaitOutput(t, []string{"status", "--server=" + replica.Address(t, "monitoringAddr")}, "broken.yaml:1"); code != 1 {
		t.Errorf("exit code %d", code)
	}
}

func TestTheDebugAPIAnswersLoopbackOnly(t *testing.T) {
	caller, port := harness.NewPod(t), fmt.Sprint(harness.FreePort(t))
	harness.StartDiscovery(t, "--configDir="+meshDir, "--monitoringAddr=:"+port)
	fromPod := &http.Client{Transport: &http.Transport{DialContext: caller.DialContext}}
	for name, c := range map[string]struct {
		client              *http.Client
		address, host, path string
		want                int
	}{
		"loopback":                  {http.DefaultClient, "127.0.0.1", "localhost", "/debug/fairway/status", http.StatusOK},
		"a name bound to it":        {http.DefaultClient, "127.0.0.1", "page.example.com", "/debug/fairway/status", http.StatusForbidden},
		"another pod":               {fromPod, harness.HostIP.String(), "localhost", "/debug/fairway/status", http.StatusForbidden},
		"a profile":                 {http.DefaultClient, "127.0.0.1", "localhost", "/debug/pprof/heap", http.StatusOK},
		"a profile for another pod": {fromPod, harness.HostIP.String(), "localhost", "/debug/pprof/heap", http.StatusForbidden},
		"another pod's scraper":     {fromPod, harness.HostIP.String(), "fairway", "/metrics", http.StatusOK},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+net.JoinHostPort(c.address, port)+c.path, nil)
		harness.Must(t, err)
		request.Host = c.host
		response, err := c.client.Do(request)
		harness.Must(t, err)
		response.Body.Close()
		if response.StatusCode != c.want {
			t.Errorf("%s: status %d, want %d", name, response.StatusCode, c.want)
		}
	}
}
