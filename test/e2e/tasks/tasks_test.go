// Package tasks_test follows the manual's tasks as a reader would: it runs the commands of each page as they are
// written, and compares what they print with what the page shows.
package tasks_test

import (
	"io"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/internal/release/image"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
	"github.com/fairway-mesh/fairway/internal/testing/harness/standin"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

const exampleRegistry = "registry.example.com/mesh"

func realZtunnel() bool { return os.Getenv("ZTUNNEL") != "" }

// The pages share one node, and each starts from what those before it left.
func TestTasks(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(filepath.Join(harness.Root(t), "docs/tasks/*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	n := node.Start(t)
	n.StartLoadBalancer(t)
	loadImages(t, n)
	serveStock(t)
	if !realZtunnel() {
		standin.Start(t, n.Path("/var/run/ztunnel/ztunnel.sock"))
	}
	url, folder := gatewayCRDs(t)
	r := newReader(t, n.Kubeconfig, exampleRegistry, "localhost", url, folder)
	for _, page := range pages {
		r.follow(t, page)
	}
}

// loadImages puts the images that a reader would pull together from this machine's programs.
func loadImages(t *testing.T, n *node.Node) {
	n.LoadFairway(t)
	n.Load(t, node.ProgramImage(t, release.EnvoyImage, "envoy", harness.Program(t, "envoy")))
	n.Load(t, node.ProgramImage(t, imageIn(t, "examples/shop/prometheus.yaml", "prometheus"), "prometheus", harness.Program(t, "prometheus")))
	n.Load(t, applet(t, imageIn(t, "examples/shop/shop.yaml", "busybox"), "httpd"))

	curl := node.ProgramImage(t, imageIn(t, "examples/shop/shop.yaml", "curl"), "curl", harness.Program(t, "curl"))
	maps.Copy(curl.Files, applet(t, "", "sleep").Files)
	n.Load(t, curl)

	ztunnel := imageIn(t, "manifests/fairway/values.yaml", "ztunnel")
	if realZtunnel() {
		n.Load(t, node.ProgramImage(t, ztunnel, "ztunnel", harness.Peer(t, "ztunnel")))
		return
	}
	// The stand-in runs in the test, so the DaemonSet's pod only has to answer its probe.
	probed := applet(t, ztunnel, "sh")
	maps.Copy(probed.Files, applet(t, "", "httpd").Files)
	probed.Files["/healthz/ready"] = harness.WriteFile(t, "ready", "")
	probed.Entrypoint = append(probed.Entrypoint, "-c", "trap exit TERM; httpd -f -p 15021 -h / & wait")
	n.Load(t, probed)
}

func applet(t *testing.T, name, program string) image.Image {
	return node.ProgramImage(t, name, program, harness.Program(t, "busybox"))
}

// imageIn returns the full name under which a file refers to an image.
func imageIn(t *testing.T, file, repository string) string {
	t.Helper()
	match := regexp.MustCompile(`image: (\S+/` + repository + `:\S+)`).FindStringSubmatch(read(t, file))
	if match == nil {
		t.Fatalf("%s names no image of %s", file, repository)
	}
	return match[1]
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(t), file))
	harness.Must(t, err)
	return string(text)
}

// serveStock is the machine outside Kubernetes.
func serveStock(t *testing.T) {
	address := netip.MustParseAddrPort("192.0.2.10:8080")
	harness.AddIP(t, address.Addr())
	pages := http.NewServeMux()
	pages.HandleFunc("/count", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "12 in stock\n") })
	var host *harness.Pod
	listener := host.Listen(t, address.String())
	go func() { _ = http.Serve(listener, pages) }()
}

// gatewayCRDs returns where the release that Fairway is built with publishes its CRDs, and where its module has them.
func gatewayCRDs(t *testing.T) (url, folder string) {
	t.Helper()
	module, err := harness.Command{Path: "go", Args: []string{"list", "-m", "-f", "{{.Version}} {{.Dir}}", "sigs.k8s.io/gateway-api"}, Dir: harness.Root(t)}.Output(t.Context())
	harness.Must(t, err)
	version, dir, _ := strings.Cut(strings.TrimSpace(module), " ")
	return "https://github.com/kubernetes-sigs/gateway-api/releases/download/" + version + "/standard-install.yaml", filepath.Join(dir, "config/crd/standard")
}
