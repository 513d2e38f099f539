package image

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// An Index is one image's builds for several architectures. A node pulls its own from their one tag.
type Index []Image

// Push uploads the index under another prefix, such as "registry.example.com/mesh", and returns its name there.
func (x Index) Push(ctx context.Context, prefix string, options ...remote.Option) (string, error) {
	if len(x) == 0 {
		return "", errors.New("there is no architecture to push")
	}
	tag, err := name.NewTag(path.Join(prefix, path.Base(x[0].Name)), name.StrictValidation)
	if err != nil {
		return "", fmt.Errorf("%q is not a registry's host with an optional path: %w", prefix, err)
	}
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for at, i := range x {
		if slices.ContainsFunc(x[:at], func(earlier Image) bool { return earlier.Arch == i.Arch }) {
			return "", fmt.Errorf("architecture %s is named twice", i.Arch)
		}
		if err := i.checkArch(); err != nil {
			return "", err
		}
		built, err := i.build(func(layer []byte) (v1.Layer, error) {
			return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(layer)), nil })
		})
		if err != nil {
			return "", err
		}
		platform := &v1.Platform{OS: "linux", Architecture: i.Arch}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: built, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return tag.String(), remote.WriteIndex(tag, index, append(options, remote.WithContext(ctx))...)
}

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// checkArch finds a program that would fail only on the node, with "exec format error".
func (i Image) checkArch() error {
	for _, file := range i.Files {
		program, err := elf.Open(file)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		_ = program.Close()
		if want, known := machines[i.Arch]; known && program.Machine != want {
			return fmt.Errorf("%s is built for %s, not for %s", file, program.Machine, i.Arch)
		}
	}
	return nil
}
