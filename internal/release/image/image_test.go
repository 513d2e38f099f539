package image

import (
	"bytes"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/fairway-mesh/fairway/internal/release"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// nodeAgent is the image with two programs, whose files have the given mode and time.
func nodeAgent(t *testing.T, mode os.FileMode, modified time.Time) Image {
	dir := t.TempDir()
	for _, program := range []string{"fairway-node", "fairway-cni"} {
		file := filepath.Join(dir, program)
		if err := os.WriteFile(file, []byte(program), mode); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(file, modified, modified); err != nil {
			t.Fatal(err)
		}
	}
	return Shipped(dir, "arm64")[1]
}

func save(t *testing.T, image Image) (archive string) {
	archive = filepath.Join(t.TempDir(), "image.tar")
	if err := image.Save(archive); err != nil {
		t.Fatal(err)
	}
	return archive
}

func TestArchivesDependOnContentAlone(t *testing.T) {
	first := must(os.ReadFile(save(t, nodeAgent(t, 0o700, time.Now()))))(t)
	second := must(os.ReadFile(save(t, nodeAgent(t, 0o755, time.Unix(1e9, 0)))))(t)
	if !bytes.Equal(first, second) {
		t.Error("the same programs gave two different archives")
	}
}

func TestPushedImageIsTheSavedOne(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	prefix := server.Listener.Addr().String() + "/mesh"
	image := nodeAgent(t, 0o755, time.Now())

	pushed := must(image.Push(t.Context(), prefix))(t)
	if want := prefix + "/fairway-node:" + release.Version; pushed != want {
		t.Errorf("pushed as %s, want %s", pushed, want)
	}
	pulled := must(remote.Image(must(name.ParseReference(pushed))(t)))(t)
	saved := must(tarball.ImageFromPath(save(t, image), nil))(t)
	if got, want := must(pulled.ConfigName())(t), must(saved.ConfigName())(t); got != want {
		t.Errorf("the pushed image has id %s and the saved one %s", got, want)
	}
	if config := must(pulled.ConfigFile())(t); config.Architecture != "arm64" || config.Config.Entrypoint[0] != "/usr/local/bin/fairway-node" {
		t.Errorf("config = %+v", config)
	}
}

func TestMissingProgramIsNamed(t *testing.T) {
	err := Shipped(t.TempDir(), "amd64")[0].Save(filepath.Join(t.TempDir(), "image.tar"))
	if err == nil || !strings.Contains(err.Error(), "/fairway: no such file") {
		t.Errorf("error = %v", err)
	}
}
