// Package image puts container images together from files, without a container
// engine. The same files always give the same bytes.
package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// BinDir is where programs go. It is first on an image's PATH.
const BinDir = "/usr/local/bin"

// Image is one layer on an empty base, for Linux.
type Image struct {
	Name       string // with its tag
	Arch       string
	User       string
	Entrypoint []string
	Files      map[string]string // from a path in the image to the file it copies; all are executable
	Links      map[string]string // from a path in the image to the target of a symbolic link
}

// Save writes an archive that docker, podman, ctr and kind can load.
func (i Image) Save(archive string) error {
	tag, err := name.NewTag(i.Name)
	if err != nil {
		return err
	}
	built, err := i.build(func(layer []byte) (v1.Layer, error) {
		return static.NewLayer(layer, types.DockerUncompressedLayer), nil
	})
	if err != nil {
		return err
	}
	return tarball.WriteToFile(archive, tag, built)
}

func (i Image) build(pack func([]byte) (v1.Layer, error)) (v1.Image, error) {
	files, err := i.filesystem()
	if err != nil {
		return nil, err
	}
	layer, err := pack(files)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: i.Arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{User: i.User, Entrypoint: i.Entrypoint, Env: []string{"PATH=" + BinDir + ":/bin"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// filesystem is a tar archive in name order, with no trace of the files' times and owners.
func (i Image) filesystem() ([]byte, error) {
	entries := map[string]tar.Header{}
	for file := range i.Files {
		entries[file] = tar.Header{Typeflag: tar.TypeReg}
	}
	for link, target := range i.Links {
		entries[link] = tar.Header{Typeflag: tar.TypeSymlink, Linkname: target}
	}
	for _, entry := range slices.Collect(maps.Keys(entries)) {
		for dir := path.Dir(entry); len(dir) > 1; dir = path.Dir(dir) {
			entries[dir] = tar.Header{Typeflag: tar.TypeDir}
		}
	}

	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, entry := range slices.Sorted(maps.Keys(entries)) {
		var content []byte
		if source, isFile := i.Files[entry]; isFile {
			var err error
			if content, err = os.ReadFile(source); err != nil {
				return nil, err
			}
		}
		header := entries[entry]
		header.Name, header.Mode, header.Size = strings.TrimPrefix(entry, "/"), 0o755, int64(len(content))
		headerErr := writer.WriteHeader(&header)
		if _, err := writer.Write(content); headerErr != nil || err != nil {
			return nil, errors.Join(headerErr, err)
		}
	}
	err := writer.Close()
	return archive.Bytes(), err
}
