package install

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/containernetworking/cni/libcni"
	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/cni/internal/netconf"
)

const (
	primary = `{
  "name": "pods", "cniVersion": "1.0.0",
  "plugins": [
    {"type": "bridge", "mtu": 1e3, "id": 12345678901234567890},
    {"type": "portmap"}
  ]
}
`
	// This is the stored format.
	chained = `{
  "name": "pods", "cniVersion": "1.0.0",
  "plugins": [
    {"type": "bridge", "mtu": 1e3, "id": 12345678901234567890},
    {"type": "portmap"},
    {"type":"fairway-cni","socket":"/run/agent.sock","credentials":"credentials","namespace":"istio-system","excludeNamespaces":["kube-system"],"ambient":true}
  ]
}
`
	single = `{"cniVersion": "0.3.1", "name": "pods", "type": "bridge"}` + "\n"
)

var entry = netconf.Entry{
	Type: netconf.PluginType, Socket: "/run/agent.sock", Credentials: "credentials",
	Scope: member.Scope{Namespace: "istio-system", ExcludeNamespaces: []string{"kube-system"}, Ambient: true},
}

type files map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f files) write(t *testing.T, dir string) {
	for name, content := range f {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o640))
	}
}

func list(t *testing.T, dir string) files {
	entries, err := os.ReadDir(dir)
	must(t, err)
	found := files{}
	for _, file := range entries {
		content, err := os.ReadFile(filepath.Join(dir, file.Name()))
		must(t, err)
		found[file.Name()] = string(content)
	}
	return found
}

func (f files) want(t *testing.T, dir string) {
	t.Helper()
	if diff := cmp.Diff(f, list(t, dir)); diff != "" {
		t.Error(diff)
	}
}

// setUp makes the configuration folder the current one.
func setUp(t *testing.T, configs files) Options {
	source := t.TempDir()
	files{"plugin": "version 2"}.write(t, source)
	t.Chdir(t.TempDir())
	configs.write(t, ".")
	binDir := t.TempDir()
	files{"bridge": ""}.write(t, binDir)
	return Options{Binary: filepath.Join(source, "plugin"), BinDir: binDir, ConfDir: ".", ProcDir: t.TempDir(), Entry: entry}
}

func install(t *testing.T, options Options) *Installer {
	i := New(options, slog.New(slog.NewTextHandler(t.Output(), nil)), prometheus.NewRegistry())
	i.ensure(time.Now())
	return i
}

func TestInstallAndUninstall(t *testing.T) {
	before := files{"05-broken.conflist": "{", "10-pods.conflist": primary, "20-spare.conf": single, "README": "text"}
	options := setUp(t, before)
	i := install(t, options)
	must(t, i.Ready())
	must(t, i.SetCredentials(netconf.Credentials{Server: "https://10.96.0.1:443", CA: "pem", Token: "secret"}))
	files{
		"05-broken.conflist": "{", "10-pods.conflist": chained, "20-spare.conf": single, "README": "text",
		"credentials": `{"server":"https://10.96.0.1:443","ca":"pem","token":"secret"}`,
	}.want(t, ".")
	if info, _ := os.Stat("10-pods.conflist"); info.Mode() != 0o640 {
		t.Errorf("the mode became %v", info.Mode())
	}

	must(t, i.Uninstall())
	before.want(t, ".")
	files{"bridge": "", "fairway-cni": "version 2"}.want(t, options.BinDir)
}

func TestRestartWritesNothing(t *testing.T) {
	// Another program has laid the entry out anew, and put its own plugin after it.
	options := setUp(t, files{"10-pods.conflist": strings.Replace(chained, `"ambient":true}`, `"ambient": true}, {"type": "other"}`, 1)})
	install(t, options)
	paths := []string{"10-pods.conflist", filepath.Join(options.BinDir, "fairway-cni")}
	for _, path := range paths {
		must(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
	}
	must(t, install(t, options).Ready())
	for _, path := range paths {
		if info, _ := os.Stat(path); info.ModTime().Unix() != 1 {
			t.Errorf("%s was written again", path)
		}
	}
}

func TestUpgradeReplacesOldEntriesAndLeftovers(t *testing.T) {
	old := strings.Replace(primary, `{"type": "portmap"}`, `{"type": "fairway-cni"}, {"type": "portmap"}, {"type": "fairway-cni", "socket": 1}`, 1)
	options := setUp(t, files{"10-pods.conflist": old, temporaryName: "half"})
	files{"fairway-cni": "version 1", temporaryName: "half"}.write(t, options.BinDir)
	must(t, install(t, options).Ready())
	if got := list(t, "."); len(got) != 1 || strings.Join(strings.Fields(got["10-pods.conflist"]), " ") != strings.Join(strings.Fields(chained), " ") {
		t.Errorf("got %v", got)
	}
	files{"bridge": "", "fairway-cni": "version 2"}.want(t, options.BinDir)
}

func TestSinglePluginFileBecomesAListAndComesBack(t *testing.T) {
	i := install(t, setUp(t, files{"10-pods.conf": single}))
	rewritten := strings.Replace(single, "bridge", "macvlan", 1)
	files{"10-pods.conf": rewritten}.write(t, ".")
	i.ensure(time.Now())

	paths, err := libcni.ConfFiles(".", []string{".conf", ".conflist", ".json"})
	must(t, err)
	network, err := libcni.ConfListFromFile(paths[0])
	must(t, err)
	if len(paths) != 1 || network.Name != "pods" || network.CNIVersion != "0.3.1" || len(network.Plugins) != 2 || network.Plugins[0].Network.Type != "macvlan" {
		t.Errorf("got %v", list(t, "."))
	}
	must(t, i.Uninstall())
	files{"10-pods.conf": rewritten}.want(t, ".")
}

func TestSymbolicLinkStaysOne(t *testing.T) {
	options, elsewhere := setUp(t, nil), t.TempDir()
	files{"pods": primary}.write(t, elsewhere)
	must(t, os.Symlink(filepath.Join(elsewhere, "pods"), "10-pods.conflist"))
	must(t, install(t, options).Ready())
	files{"pods": chained}.want(t, elsewhere)
}

func TestUnreadableConfigurationIsReportedAndLeftAlone(t *testing.T) {
	for name, content := range map[string]string{
		"empty.conflist": "", "null.conflist": "null", "cut.conflist": primary[:60], "no-plugins.conflist": `{"name":"a"}`,
		"none.conflist": `{"plugins":[]}`, "untyped.conflist": `{"plugins":[{}]}`, "alone.conflist": `{"plugins":[{"type":"fairway-cni"}]}`,
		"null.conf": "null", "list.conf": primary,
	} {
		i := install(t, setUp(t, files{name: content}))
		if err := i.Ready(); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: readiness is %v", name, err)
		}
		must(t, i.Uninstall())
		files{name: content}.want(t, ".")
	}
}

func TestNoEntryWithoutTheBinary(t *testing.T) {
	options := setUp(t, files{"10-pods.conflist": primary})
	must(t, os.Remove(options.Binary))
	if install(t, options).Ready() == nil {
		t.Error("it is ready")
	}
	files{"10-pods.conflist": primary}.want(t, ".")
}

func TestConcurrentRewriteIsNotLost(t *testing.T) {
	setUp(t, files{"10-pods.conflist": primary})
	read, err := readConfig("10-pods.conflist")
	must(t, err)
	newer := files{"10-pods.conflist": strings.Replace(primary, "bridge", "macvlan", 1)}
	newer.write(t, ".")
	if _, err := read.join(entry); !errors.Is(err, errChanged) {
		t.Errorf("got %v", err)
	}
	newer.want(t, ".")
}

func TestWriteWarIsReportedAndSlowedButNotGivenUp(t *testing.T) {
	original := files{"10-pods.conflist": primary}
	i, now := install(t, setUp(t, original)), time.Now()
	for range contestWrites {
		must(t, i.Ready())
		original.write(t, ".")
		i.ensure(now)
	}
	if err := i.Ready(); err == nil || !strings.Contains(err.Error(), "another program keeps rewriting") {
		t.Errorf("readiness is %v", err)
	}
	original.want(t, ".")
	i.ensure(now.Add(contestPause))
	files{"10-pods.conflist": chained}.want(t, ".")
}

func FuzzChain(f *testing.F) {
	f.Add(primary)
	f.Add(chained)
	f.Add(`{"name":"a","plugins":7,"x":{"plugins":[]},"plugins" : [ {"type":"a"} , {"type":"fairway-cni"},{"type":"fairway-cni"} ] }`)
	f.Add(`{"name":"a","plu\u0067ins":[{"type":"a"}],"Plugins":[1e999]}`)
	f.Fuzz(func(t *testing.T, text string) {
		before, err := parseChain([]byte(text))
		if err != nil {
			return
		}
		after, err := parseChain(before.with(entry))
		must(t, err)
		if len(after.entries()) != 1 || !bytes.Equal(after.with(entry), after.text) || !bytes.Equal(after.without(), before.without()) {
			t.Fatalf("it became %s", after.text)
		}
		if _, err := libcni.NetworkConfFromBytes(before.text); err != nil {
			return
		}
		network, err := libcni.NetworkConfFromBytes(after.text)
		must(t, err)
		if !slices.ContainsFunc(network.Plugins, func(p *libcni.PluginConfig) bool { return p.Network.Type == netconf.PluginType }) {
			t.Errorf("a runtime does not find the entry in %s", after.text)
		}
	})
}
