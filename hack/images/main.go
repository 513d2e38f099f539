// Images is the second half of `make images`: it packs the static programs
// into image archives, and can push them.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/fairway-mesh/fairway/internal/release/image"
)

func main() {
	arch := flag.String("arch", "amd64", "the architecture that the programs were built for")
	binaries := flag.String("bin", "bin", "the folder that holds the programs")
	out := flag.String("out", "dist", "the folder for the archives")
	registry := flag.String("push", "", "also push to this registry, such as registry.example.com/mesh, with Docker's stored login")
	flag.Parse()
	for _, shipped := range image.Shipped(*binaries, *arch) {
		if err := publish(shipped, *out, *registry); err != nil {
			fmt.Fprintf(os.Stderr, "images: %s: %v\n", shipped.Name, err)
			os.Exit(1)
		}
	}
}

func publish(shipped image.Image, out, registry string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	repository, _, _ := strings.Cut(path.Base(shipped.Name), ":")
	archive := filepath.Join(out, repository+"-"+shipped.Arch+".tar")
	if err := shipped.Save(archive); err != nil {
		return err
	}
	fmt.Println("wrote", shipped.Name, "to", archive)
	if registry == "" {
		return nil
	}
	pushed, err := shipped.Push(context.Background(), registry, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err == nil {
		fmt.Println("pushed", pushed)
	}
	return err
}
