package install

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/cni/internal/netconf"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestWhatTheLastReleaseLeftOnANodeIsUnderstood(t *testing.T) {
	chain := harness.Stored(t, "cni.conflist")
	var read struct{ Plugins []netconf.Entry }
	must(t, json.Unmarshal(chain, &read))
	stored := read.Plugins[len(read.Plugins)-1]
	want := entry
	want.Socket, want.Credentials = "/var/run/fairway/agent.sock", "/etc/cni/net.d/fairway-cni.credentials"
	if diff := cmp.Diff(want, stored); diff != "" {
		t.Errorf("the plugin reads its entry otherwise (-want +got):\n%s", diff)
	}
	credentials, err := netconf.ReadCredentials(harness.StoredPath(t, "cni.credentials"))
	if err != nil || !strings.HasPrefix(credentials.Server, "https://") || credentials.CA == "" || credentials.Token != "TOKEN" {
		t.Errorf("the plugin reads the credentials %+v: %v", credentials, err)
	}
	var pod member.Pod
	must(t, json.Unmarshal(harness.Stored(t, "sidecar-pod.json"), &pod))
	if mode, err := stored.Mode(&pod, nil); mode != member.Sidecar {
		t.Errorf("a pod that it injected is in the mode %q: %v", mode, err)
	}

	before := files{"10-primary.conflist": string(chain)}
	options := setUp(t, before)
	files{"ptp": "", "host-local": ""}.write(t, options.BinDir)
	options.Entry = stored
	options.Entry.Credentials = "credentials" // the stored path is the machine's own
	i := install(t, options)
	must(t, i.Ready())
	files{"10-primary.conflist": strings.Replace(string(chain), stored.Credentials, "credentials", 1)}.want(t, ".")
	must(t, i.Uninstall())
	if left := list(t, ".")["10-primary.conflist"]; strings.Contains(left, netconf.PluginType) || !json.Valid([]byte(left)) {
		t.Errorf("an uninstall leaves %s", left)
	}
}
