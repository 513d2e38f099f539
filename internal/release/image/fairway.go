package image

import (
	"path"
	"path/filepath"

	"github.com/fairway-mesh/fairway/internal/release"
)

// Shipped returns the project's images, made of the static programs in a folder.
func Shipped(binaries, arch string) []Image {
	of := func(name, user string, programs ...string) Image {
		files := map[string]string{}
		for _, program := range programs {
			files[path.Join(BinDir, program)] = filepath.Join(binaries, program)
		}
		return Image{Name: name, Arch: arch, User: user, Entrypoint: []string{path.Join(BinDir, programs[0])}, Files: files}
	}
	return []Image{
		of(release.ControlPlaneImage, "1337:1337", "fairway"),
		of(release.NodeAgentImage, "0:0", "fairway-node", "fairway-cni"),
	}
}
