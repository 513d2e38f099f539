package node

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/release/image"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// TestImage holds busybox and testapp. Given no command, it waits for SIGTERM.
const TestImage = "localhost/testapp:1"

func testImage(t testing.TB) image.Image {
	t.Helper()
	busybox := harness.Program(t, "busybox")
	built := ProgramImage(t, TestImage, "busybox", busybox)
	built.Entrypoint = []string{"sh", "-c", "trap exit TERM; sleep 2147483647 & wait"}
	built.Files[path.Join(image.BinDir, "testapp")] = harness.StaticBinary(t, "testapp")
	applets, err := harness.Command{Path: busybox, Args: []string{"--list"}}.Output(t.Context())
	harness.Must(t, err)
	built.Links = map[string]string{}
	for applet := range strings.FieldsSeq(applets) {
		built.Links["/bin/"+applet] = path.Join(image.BinDir, "busybox")
	}
	return built
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// ProgramImage describes an image whose entrypoint is a program of this machine,
// put on the PATH under the given name, with the libraries that it needs.
func ProgramImage(t testing.TB, name, program, file string) image.Image {
	t.Helper()
	entrypoint := path.Join(image.BinDir, program)
	files := map[string]string{entrypoint: file}
	libraries, _ := harness.Command{Path: "ldd", Args: []string{file}}.Output(t.Context()) // fails for a static program
	for _, match := range libraryPath.FindAllStringSubmatch(libraries, -1) {
		files[match[1]] = match[1]
	}
	return image.Image{Name: name, Arch: runtime.GOARCH, Entrypoint: []string{entrypoint}, Files: files}
}

// Load makes an image available to pods.
func (n *Node) Load(t testing.TB, built image.Image) {
	t.Helper()
	archive := filepath.Join(n.state, "image.tar")
	harness.Must(t, built.Save(archive))
	defer os.Remove(archive)
	n.LoadArchive(t, archive)
}

// LoadArchive is Load for an image that has been saved.
func (n *Node) LoadArchive(t testing.TB, archive string) {
	t.Helper()
	_, err := n.Command(n.programs["ctr"], "--namespace=k8s.io", "images", "import", archive).Output(t.Context())
	harness.Must(t, err)
}

// LoadFairway loads the images that `make images` writes.
func (n *Node) LoadFairway(t testing.TB) {
	t.Helper()
	var binaries string
	for _, program := range []string{"fairway", "fairway-node", "fairway-cni"} {
		binaries = filepath.Dir(harness.StaticBinary(t, program))
	}
	for _, shipped := range image.Shipped(binaries, runtime.GOARCH) {
		n.Load(t, shipped)
	}
}
