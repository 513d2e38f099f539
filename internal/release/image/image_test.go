package image

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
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
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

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

// tinyProgram is the start of an ELF file, which is as much as tells its architecture.
func tinyProgram(t *testing.T, machine elf.Machine) []byte {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Ehsize: 64}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	return must(binary.Append(nil, binary.LittleEndian, header))(t)
}

func controlPlane(t *testing.T, arch string, program []byte) Image {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "fairway"), program, 0o700); err != nil {
		t.Fatal(err)
	}
	return Shipped(dir, arch)[0]
}

func startRegistry(t *testing.T) (prefix string) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String() + "/mesh"
}

func TestOneTagServesEachArchitectureItsSavedImage(t *testing.T) {
	prefix := startRegistry(t)
	index := Index{controlPlane(t, "amd64", tinyProgram(t, elf.EM_X86_64)), controlPlane(t, "arm64", tinyProgram(t, elf.EM_AARCH64))}
	pushed := must(index.Push(t.Context(), prefix))(t)
	if want := prefix + "/fairway:" + release.Version; pushed != want {
		t.Errorf("pushed as %s, want %s", pushed, want)
	}
	tag := must(name.ParseReference(pushed))(t)
	if err := validate.Index(must(remote.Index(tag))(t)); err != nil {
		t.Error(err)
	}
	for _, image := range index {
		pulled := must(remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: image.Arch})))(t)
		saved := must(tarball.ImageFromPath(save(t, image), nil))(t)
		if got, want := must(pulled.ConfigName())(t), must(saved.ConfigName())(t); got != want {
			t.Errorf("for %s, the pushed image has id %s and the saved one %s", image.Arch, got, want)
		}
		if config := must(pulled.ConfigFile())(t); config.Architecture != image.Arch || config.Config.Entrypoint[0] != "/usr/local/bin/fairway" {
			t.Errorf("config = %+v", config)
		}
	}
	if _, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: "s390x"})); err == nil {
		t.Error("a third architecture is given an image")
	}
}

func TestAnIndexThatWouldMisleadANodeIsRefused(t *testing.T) {
	prefix, amd64 := startRegistry(t), tinyProgram(t, elf.EM_X86_64)
	for want, index := range map[string]Index{
		"is built for EM_X86_64": {controlPlane(t, "amd64", amd64), controlPlane(t, "arm64", amd64)},
		"amd64 is named twice":   {controlPlane(t, "amd64", amd64), controlPlane(t, "amd64", amd64)},
		"no architecture":        {},
	} {
		if _, err := index.Push(t.Context(), prefix); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMissingProgramIsNamed(t *testing.T) {
	err := Shipped(t.TempDir(), "amd64")[0].Save(filepath.Join(t.TempDir(), "image.tar"))
	if err == nil || !strings.Contains(err.Error(), "/fairway: no such file") {
		t.Errorf("error = %v", err)
	}
}
