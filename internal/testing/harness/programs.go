package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Unavailable skips a test that cannot run on this machine, or fails it in CI.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s (with CI=true this is a failure)", reason)
	}
	t.Skip(reason)
}

// RequireRoot makes the test unavailable to other users.
func RequireRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Unavailable(t, "needs root")
	}
}

// Program finds a program in the variable named after it (KUBE_APISERVER for
// kube-apiserver), then on PATH, then in the .tools folder.
func Program(t testing.TB, name string) string {
	t.Helper()
	if path := programFromVariable(t, name); path != "" {
		return path
	}
	tools := filepath.Join(Root(t), ".tools")
	for _, candidate := range []string{name, filepath.Join(tools, "bin", name), filepath.Join(tools, "lib", "cni", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Unavailable(t, "needs %s: set %s, put it on PATH or run `make tools`", name, variableFor(name))
	return ""
}

// Peer finds an optional peer, such as "ztunnel" or "istiod", in the variable named
// after it. Without one the test is skipped, even in CI.
func Peer(t testing.TB, name string) string {
	t.Helper()
	path := programFromVariable(t, name)
	if path == "" {
		t.Skipf("optional peer %s: set %s to its path", name, variableFor(name))
	}
	return path
}

func variableFor(program string) string {
	return strings.ToUpper(strings.ReplaceAll(program, "-", "_"))
}

func programFromVariable(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(variableFor(name))
	if value == "" {
		return ""
	}
	path, err := exec.LookPath(value)
	if err != nil {
		t.Fatalf("%s: %v", variableFor(name), err)
	}
	return path
}

// startDir is taken before any test can change directory.
var startDir, _ = os.Getwd()

// Root returns the folder that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod above %s", startDir)
	return ""
}

// prebuiltVariable is set by `make test`, which has already linked the static
// binaries. It names the folder of the race-enabled ones.
const prebuiltVariable = "FAIRWAY_CHECKED_BIN"

var mainPackages = map[string]string{
	"fairway":      "./pilot/cmd/fairway",
	"fairway-cni":  "./cni/cmd/fairway-cni",
	"fairway-node": "./cni/cmd/fairway-node",
	"testapp":      "./test/testapp",
}

// Binary returns one of the project's programs, with the race detector in it
// where `make test` has built it so.
func Binary(t testing.TB, name string) string {
	t.Helper()
	if dir := os.Getenv(prebuiltVariable); dir != "" {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return StaticBinary(t, name)
}

var builds sync.Map // program name to its func() error

// StaticBinary returns one of the project's programs as it is shipped.
func StaticBinary(t testing.TB, name string) string {
	t.Helper()
	pkg, known := mainPackages[name]
	if !known {
		t.Fatalf("the project has no program %q", name)
	}
	root := Root(t)
	path := filepath.Join(root, "bin", name)
	if os.Getenv(prebuiltVariable) != "" {
		return path
	}
	build, _ := builds.LoadOrStore(name, sync.OnceValue(func() error {
		cmd := exec.Command("go", "build", "-trimpath", "-tags=grpcnotrace", "-ldflags=-s -w", "-o", path, pkg)
		cmd.Dir = root
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", name, err, out)
		}
		return nil
	}))
	Must(t, build.(func() error)())
	return path
}

// WriteFile puts content in a file that lasts as long as the test.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// ReplaceFile swaps a file's content in one step, so that a program which follows it never reads a part.
func ReplaceFile(t testing.TB, path, content string) {
	t.Helper()
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".draft")
	Must(t, os.WriteFile(draft, []byte(content), 0o600))
	Must(t, os.Rename(draft, path))
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// IstioFile returns the path of a file in a checkout of Istio, which is an optional peer.
func IstioFile(t testing.TB, name string) string {
	t.Helper()
	checkout := os.Getenv("ISTIO_SOURCE")
	if checkout == "" {
		t.Skip("optional peer istio-source: set ISTIO_SOURCE to a checkout of Istio")
	}
	return filepath.Join(checkout, name)
}
