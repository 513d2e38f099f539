package redirect

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// A pod's rules outlive the agent that wrote them, so their names and content are a stored format.
// The golden files hold what does not vary with the version of the nft program: the comments, whose
// checksums cover each rule's expressions.
func TestStoredRules(t *testing.T) {
	stable := regexp.MustCompile(`table \w+ \S+|chain \S+|type \w+ hook \w+|comment ".*"`)
	for name, r := range map[string]Redirection{"sidecar": sidecar(t, nil, true), "ambient": Ambient(capture.AmbientPlan{DNS: true})} {
		pod := harness.NewPod(t)
		harness.Must(t, r.Install(open(t, pod)))
		golden.Compare(t, "testdata/"+name+".golden", strings.Join(stable.FindAllString(harness.Nft(t, pod, "list", "ruleset"), -1), "\n")+"\n")
	}
}

func TestDamageIsNoticedAndRepaired(t *testing.T) {
	pod, r := harness.NewPod(t), Ambient(capture.AmbientPlan{DNS: true})
	ns := open(t, pod)
	harness.Nft(t, pod, "add table inet application")
	harness.Must(t, r.Install(ns))
	handles := harness.Nft(t, pod, "--handle", "list", "ruleset")
	harness.Must(t, r.Install(ns))
	if harness.Nft(t, pod, "--handle", "list", "ruleset") != handles {
		t.Error("installing twice rewrote the table")
	}

	command := func(command string) func() { return func() { harness.Nft(t, pod, command) } }
	for name, damage := range map[string]func(){
		"table deleted": command("delete table inet fairway-ambient"),
		"table dormant": command("add table inet fairway-ambient { flags dormant; }"),
		"chain flushed": command("flush chain inet fairway-ambient leaving"),
		"chain added":   command("add chain inet fairway-ambient extra"),
		"rule inserted": command("insert rule inet fairway-ambient leaving accept"),
		"route deleted": func() {
			harness.Must(t, ns.WithRouting(func(h *netlink.Handle) error { return h.RouteDel(newReturnRoute(netlink.FAMILY_V4, 4).route) }))
		},
	} {
		if damage(); r.Check(ns) == nil {
			t.Errorf("%s: not noticed", name)
		}
		harness.Must(t, r.Install(ns))
		if err := r.Check(ns); err != nil {
			t.Errorf("%s: not repaired: %v", name, err)
		}
	}

	for range 2 {
		harness.Must(t, Ambient(capture.AmbientPlan{}).Remove(ns))
	}
	if tables := harness.Nft(t, pod, "list", "tables"); tables != "table inet application\n" {
		t.Errorf("after removal the pod has %q", tables)
	}
}

func TestPodWithIPv6Disabled(t *testing.T) {
	harness.RequireIPv6(t)
	for _, r := range []Redirection{sidecar(t, nil, true), Ambient(capture.AmbientPlan{DNS: true})} {
		pod := harness.NewPod(t)
		harness.Must(t, pod.Do(func() error { return os.WriteFile("/proc/sys/net/ipv6/conf/all/disable_ipv6", []byte("1"), 0) }))
		ns := open(t, pod)
		harness.Must(t, r.Install(ns))
		harness.Must(t, r.Check(ns))
		harness.Must(t, r.Remove(ns))
	}
}

func TestLongestListsFitOneTransaction(t *testing.T) {
	list := func(format string) string {
		var entries []string
		for i := range capture.MaxListLength {
			entries = append(entries, fmt.Sprintf(format, i+1))
		}
		return strings.Join(entries, ",")
	}
	r := sidecar(t, map[string]string{
		capture.ExcludeInboundPorts: list("%d"), capture.ExcludeOutboundPorts: list("%d"), capture.IncludeOutboundPorts: list("%d"),
		capture.ExcludeOutboundIPRanges: list("fd01:%x::/32"), capture.IncludeOutboundIPRanges: list("fd02:%x::/32"),
		capture.ExcludeInterfaces: list("a%d"), capture.RerouteVirtualInterfaces: list("b%d"),
	}, true)
	ns := open(t, harness.NewPod(t))
	harness.Must(t, r.Install(ns))
	harness.Must(t, r.Check(ns))
}
