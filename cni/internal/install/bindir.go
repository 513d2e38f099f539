package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/cni/internal/netconf"
)

// checkBinDir returns an error unless the runtime looks for plugins in BinDir. An entry whose binary it
// cannot find stops every pod on the node.
//
// A containerd that reads ConfDir has the last word. Otherwise the folder must hold the chain's first
// plugin, which is weaker evidence: a primary CNI may have copied that to a folder that nobody reads.
func (i *Installer) checkBinDir(primary config) error {
	const setting = "node.cniBinDir (--cniBinDir)"
	var searched []string
	runnable := false
	for _, runtime := range findContainerds(i.options.ProcDir) {
		binDirs, confDir := runtime.folders()
		if !runtime.sameFolder(confDir, i.options.ConfDir) {
			continue
		}
		if slices.ContainsFunc(binDirs, func(dir string) bool { return runtime.sameFolder(dir, i.options.BinDir) }) {
			return nil
		}
		for _, dir := range binDirs {
			_, err := runtime.stat(filepath.Join(dir, netconf.PluginType))
			runnable = runnable || err == nil
		}
		searched = append(searched, binDirs...)
	}
	if len(searched) > 0 {
		err := fmt.Errorf("%s is %s, but containerd looks for plugins in %s: set it to that", setting, i.options.BinDir, strings.Join(searched, " or "))
		if !runnable { // an earlier agent's entry is stopping the node's pods
			err = errors.Join(err, primary.leave())
		}
		return err
	}
	// Lstat, since k3s's plugins are links to a folder that the agent does not mount.
	first := primary.plugins[0].kind
	if _, err := os.Lstat(filepath.Join(i.options.BinDir, first)); err != nil {
		return fmt.Errorf("%s is %s, which lacks the plugin %q that %s starts with: set it to the folder where the container runtime finds that",
			setting, i.options.BinDir, first, primary.path)
	}
	return nil
}
