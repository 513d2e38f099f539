package conformance_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/release/image"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

// The node pulls nothing, so the suite's images are made of local programs, under the names that it uses.

func loadGatewayBackends(t testing.TB, n *node.Node) {
	t.Helper()
	for _, name := range imageNames(t, "echo-basic") {
		backend := node.ProgramImage(t, name, "echo-basic", filepath.Join(*programs, "echo-basic"))
		backend.User = "65532:65532"
		n.Load(t, backend)
	}
	// Only the tests of UDPRoute call it, but all wait for it.
	for _, name := range imageNames(t, "coredns") {
		n.Load(t, node.ProgramImage(t, name, "coredns", harness.Program(t, "coredns")))
	}
}

func loadMeshBackends(t testing.TB, n *node.Node, server, client string) {
	t.Helper()
	pair := testpki.NewAuthority(t).Issue("echo")
	for _, name := range imageNames(t, "echo-advanced") {
		backend := node.ProgramImage(t, name, "server", server)
		backend.User = "1338:1338"
		backend.Files[path.Join(image.BinDir, "client")] = client
		backend.Files["/cert.crt"] = harness.WriteFile(t, "cert.crt", pair.Cert)
		backend.Files["/cert.key"] = harness.WriteFile(t, "cert.key", pair.Key)
		n.Load(t, backend)
	}
}

// imageNames returns every full name under which the suite's manifests use an image.
func imageNames(t testing.TB, base string) (names []string) {
	t.Helper()
	module, err := harness.Command{
		Path: "go", Args: []string{"list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api/conformance"}, Dir: "suite",
	}.Output(t.Context())
	harness.Must(t, err)
	files, use := os.DirFS(strings.TrimSpace(module)), regexp.MustCompile(`image: (\S+/`+base+`:\S+)`)
	harness.Must(t, fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".yaml" {
			return err
		}
		manifest, err := fs.ReadFile(files, name)
		for _, match := range use.FindAllStringSubmatch(string(manifest), -1) {
			names = append(names, match[1])
		}
		return err
	}))
	if len(names) == 0 {
		t.Fatalf("the suite has no image %s", base)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
