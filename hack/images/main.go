// Images is the second half of `make images`: it packs the static programs
// into image archives, and can push them.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/fairway-mesh/fairway/internal/release/image"
)

func main() {
	archs := flag.String("arch", "amd64", "the architectures that the programs were built for, with spaces between")
	binaries := flag.String("bin", "bin", "the folder that holds the programs, in linux-ARCH")
	out := flag.String("out", "dist", "the folder for the archives")
	registry := flag.String("push", "", "also push to this registry, such as registry.example.com/mesh, with Docker's stored login")
	flag.Parse()
	indexes := map[string]image.Index{}
	for arch := range strings.FieldsSeq(*archs) {
		for _, shipped := range image.Shipped(filepath.Join(*binaries, "linux-"+arch), arch) {
			indexes[shipped.Name] = append(indexes[shipped.Name], shipped)
		}
	}
	if len(indexes) == 0 {
		fmt.Fprintln(os.Stderr, "images: name an architecture, as in ARCH=amd64")
		os.Exit(2)
	}
	for _, name := range slices.Sorted(maps.Keys(indexes)) {
		if err := publish(indexes[name], *out, *registry); err != nil {
			fmt.Fprintf(os.Stderr, "images: %s: %v\n", name, err)
			os.Exit(1)
		}
	}
}

func publish(index image.Index, out, registry string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for _, shipped := range index {
		repository, _, _ := strings.Cut(path.Base(shipped.Name), ":")
		archive := filepath.Join(out, repository+"-"+shipped.Arch+".tar")
		if err := shipped.Save(archive); err != nil {
			return err
		}
		fmt.Println("wrote", shipped.Name, "to", archive)
	}
	if registry == "" {
		return nil
	}
	pushed, err := index.Push(context.Background(), registry, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err == nil {
		fmt.Println("pushed", pushed)
	}
	return err
}
