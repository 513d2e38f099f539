// Command fairway-cni is the chained CNI plugin that keeps a mesh pod from starting uncaptured.
package main

import (
	"os"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/version"

	"github.com/fairway-mesh/fairway/cni/internal/plugin"
)

func main() {
	skel.PluginMainFuncs(plugin.Commands(os.Stdout), version.All, "fairway-cni: Fairway's chained CNI plugin")
}
