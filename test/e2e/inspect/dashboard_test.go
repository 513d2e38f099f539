package inspect_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
)

var screenshots = flag.String("screenshots", "", "folder in which to leave a picture of each page")

const markup = `<img src=x onerror="document.title='run'">`

// startDashboard returns the page's URL.
func startDashboard(t *testing.T, args ...string) string {
	t.Helper()
	command := harness.Command{Path: harness.Binary(t, "fairway"), Args: append([]string{"dashboard", "--browser=false"}, args...)}
	return harness.Start(t, command).AwaitLog(t, `is at (http://\S+)\s`)[1]
}

// render returns a page's DOM once its script has run, and fails unless that has all the texts.
func render(t *testing.T, name, url string, texts ...string) string {
	t.Helper()
	harness.RequirePrivateNetwork(t) // a browser calls home
	args := []string{"--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir=" + t.TempDir(), "--window-size=1360,760", "--virtual-time-budget=2000"}
	browse := func(action string) string {
		out, err := harness.Command{Path: harness.Program(t, "chromium"), Args: append(args, action, url)}.Output(t.Context())
		harness.Must(t, err)
		return out
	}
	if *screenshots != "" {
		browse("--screenshot=" + filepath.Join(*screenshots, name+".png"))
	}
	dom := browse("--dump-dom")
	for _, text := range texts {
		if !strings.Contains(dom, text) {
			t.Fatalf("the page lacks %q:\n%s", text, dom)
		}
	}
	return dom
}

func TestDashboard(t *testing.T) {
	replica := harness.StartDiscovery(t, "--configDir="+meshDir)
	server := "--server=" + replica.Address(t, "monitoringAddr")
	connect(t, replica, "<b>bold", func(xdstest.Response, xdstest.Config) error { return errors.New(markup) })
	awaitOutput(t, []string{"status", server}, "rejecting")
	url := startDashboard(t, server)

	render(t, "host", url+"#host=cart.shop.svc.cluster.local&from=legacy",
		`class="card winner"><b>Service shop/cart`, `class="card loser"><b>ServiceEntry legacy/old-cart`, "10.244.2.31:8080", "not ready", "3 of 3 hosts")
	render(t, "conflicts", url+"#tab=conflicts", "ServiceEntry qa/payments-sandbox", "EnvoyFilter legacy/tweak")
	render(t, "sources", url+"#tab=sources", "files", "healthy")
	dom := render(t, "proxies", url+"#tab=proxies", "rejecting", "&lt;b&gt;bold", "&lt;img src=x")
	if strings.Contains(dom, "<img") || !strings.Contains(dom, "<title>Fairway</title>") {
		t.Errorf("a client's text became markup:\n%s", dom)
	}
}

func TestDashboardDrawsOnlyAPageOfTenThousandServices(t *testing.T) {
	dir := t.TempDir()
	for namespace := range 10 {
		var manifests strings.Builder
		for i := range 1000 {
			fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: Service, metadata: {name: s%d, namespace: n%d}, spec: {ports: [{port: 80}]}}\n", i, namespace)
		}
		harness.Must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(namespace, ".yaml")), []byte(manifests.String()), 0o600))
	}
	url := startDashboard(t, "-f", dir)
	if dom := render(t, "many", url, "100 of 10,000 hosts"); strings.Count(dom, "<a ") > 110 {
		t.Errorf("the page has %d links", strings.Count(dom, "<a "))
	}
	render(t, "search", url+"#search=s999.n7", "1 of 1 hosts", "<h2>s999.n7.svc.cluster.local")
}
