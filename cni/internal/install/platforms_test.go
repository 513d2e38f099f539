package install

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/containernetworking/cni/libcni"

	"github.com/fairway-mesh/fairway/cni/internal/member"
)

// loadChain returns the network and the plugins' types that a runtime would use.
func loadChain(t *testing.T) (network *libcni.NetworkConfigList, plugins []string) {
	paths, err := libcni.ConfFiles(".", []string{".conf", ".conflist", ".json"})
	must(t, err)
	network, err = libcni.ConfListFromFile(slices.Min(paths))
	must(t, err)
	for _, plugin := range network.Plugins {
		plugins = append(plugins, plugin.Network.Type)
	}
	return network, plugins
}

func TestConfigurationsShapedLikePrimaryCNIs(t *testing.T) {
	shapes := list(t, "testdata")
	for file, c := range map[string]struct {
		network, plugins string
		beside           files
	}{
		"10-calico.conflist":  {"k8s-pod-network", "calico portmap bandwidth", files{"calico-kubeconfig": "kind: Config"}},
		"05-cilium.conflist":  {"cilium", "cilium-cni", files{"00-old.conflist.cilium_bak": primary}},
		"05-cilium.conf":      {"cilium", "cilium-cni", files{}},
		"10-flannel.conflist": {"cbr0", "flannel portmap", files{"87-podman-bridge.conflist": primary}},
		"10-aws.conflist":     {"aws-cni", "aws-cni egress-cni portmap", files{}},
	} {
		t.Run(file, func(t *testing.T) {
			before := c.beside
			before[file] = shapes[file]
			options := setUp(t, before)
			first, _, _ := strings.Cut(c.plugins, " ")
			i := install(t, options)
			if err := i.Ready(); err == nil || !strings.Contains(err.Error(), "node.cniBinDir") || !strings.Contains(err.Error(), first) {
				t.Errorf("in a folder without %s, readiness is %v", first, err)
			}
			before.want(t, ".")
			files{"bridge": ""}.want(t, options.BinDir)

			// As on k3s, where the link's target is outside the agent's mounts.
			must(t, os.Symlink("/not/mounted/cni", filepath.Join(options.BinDir, first)))
			for range 2 { // the primary CNI writes its file again whenever it restarts
				before.write(t, ".")
				i.ensure(time.Now())
				must(t, i.Ready())
				network, plugins := loadChain(t)
				if network.Name != c.network || strings.Join(plugins, " ") != c.plugins+" fairway-cni" || network.DisableCheck != (first == "aws-cni") {
					t.Errorf("the runtime loads %s", network.Bytes)
				}
			}
			must(t, i.Uninstall())
			before.want(t, ".")
		})
	}
}

// fakeContainerd makes the options' folders /opt/cni/bin and /etc/cni/net.d of a node that runs one.
func fakeContainerd(t *testing.T, options *Options, commandLine string, nodeFiles files) {
	process := filepath.Join(options.ProcDir, "70")
	root := filepath.Join(process, "root")
	options.BinDir, options.ConfDir = root+"/opt/cni/bin", root+"/etc/cni/net.d"
	for _, dir := range []string{options.BinDir, options.ConfDir, root + "/usr/lib/cni", root + "/etc/containerd/conf.d", process + "/ns", options.ProcDir + "/1/ns"} {
		must(t, os.MkdirAll(dir, 0o755))
	}
	must(t, errors.Join(os.Symlink("net:[1]", process+"/ns/net"), os.Symlink("net:[1]", options.ProcDir+"/1/ns/net"), os.Symlink("/opt/cni", root+"/current")))
	files{"comm": "containerd\n", "cmdline": strings.ReplaceAll(commandLine, " ", "\x00") + "\x00"}.write(t, process)
	files{"opt/cni/bin/bridge": "", "etc/cni/net.d/10-pods.conflist": primary}.write(t, root)
	nodeFiles.write(t, root)
}

func TestContainerdsOwnSettingDecides(t *testing.T) {
	const (
		file   = "etc/containerd/config.toml"
		v2     = "[plugins.\"io.containerd.grpc.v1.cri\".cni]\n"
		v3     = "[plugins.'io.containerd.grpc.v1.cri']\nstream_server_port = '0'\n[plugins.'io.containerd.cri.v1.runtime'.cni]\n"
		debian = v2 + `bin_dir = "/usr/lib/cni"`
		drop   = "imports = ['conf.d/*.toml']\n"
	)
	for name, c := range map[string]struct {
		commandLine string
		node        files
		ready       bool
		config      string
	}{
		"Debian's":                     {"containerd", files{file: debian}, false, primary},
		"in a file named by -c":        {"containerd -c /k3s.toml --root /x", files{"k3s.toml": debian}, false, primary},
		"in a file named by --config=": {"containerd --config=/k3s.toml", files{"k3s.toml": debian}, false, primary},
		"in an imported file":          {"containerd", files{file: drop + v2 + `bin_dir = "/opt/cni/bin"`, "etc/containerd/conf.d/a.toml": debian}, false, primary},
		"in version 3":                 {"containerd", files{file: v3 + "bin_dir = ''\nbin_dirs = ['/usr/lib/cni']"}, false, primary},
		"one of several":               {"containerd", files{file: v3 + "bin_dirs = ['/usr/lib/cni', '/opt/cni/bin']"}, true, chained},
		"through a link":               {"containerd", files{file: v2 + `bin_dir = "/current/bin"`}, true, chained},
		"not set":                      {"containerd", files{file: "version = 2"}, true, chained},
		"unreadable":                   {"containerd", files{file: "[["}, true, chained},
		"another runtime's":            {"containerd", files{file: debian + "\nconf_dir = '/etc/containerd'"}, true, chained},
		"an entry that stops all pods": {"containerd", files{file: debian, "etc/cni/net.d/10-pods.conflist": chained}, false, primary},
		"an entry that still works":    {"containerd", files{file: debian, "etc/cni/net.d/10-pods.conflist": chained, "usr/lib/cni/fairway-cni": ""}, false, chained},
	} {
		t.Run(name, func(t *testing.T) {
			options := setUp(t, nil)
			fakeContainerd(t, &options, c.commandLine, c.node)
			err := install(t, options).Ready()
			if c.ready {
				must(t, err)
			} else if err == nil || !strings.Contains(err.Error(), "node.cniBinDir") || !strings.Contains(err.Error(), "in /usr/lib/cni") {
				t.Errorf("readiness is %v", err)
			}
			files{"10-pods.conflist": c.config}.want(t, options.ConfDir)
		})
	}
}

func TestEntrySaysWhatIstioCNICaptures(t *testing.T) {
	i := install(t, setUp(t, nil))
	for want, plugin := range map[member.IstioCNI]string{
		member.IstioCNISidecars: `{"type": "istio-cni", "ambient_enabled": false}`,
		member.IstioCNIAmbient:  `{"type": "istio-cni", "ambient_enabled": true}`,
	} {
		before := files{"10-pods.conflist": strings.Replace(primary, `{"type": "portmap"}`, plugin, 1)}
		before.write(t, ".")
		i.ensure(time.Now())
		network, plugins := loadChain(t)
		if got := FindIstioCNI("."); got != want || strings.Join(plugins, " ") != "bridge istio-cni fairway-cni" || !strings.Contains(string(network.Bytes), `"istioCNI":"`+string(want)+`"`) {
			t.Errorf("found %q in %s", got, network.Bytes)
		}
		must(t, i.Uninstall())
		before.want(t, ".")
	}
}
