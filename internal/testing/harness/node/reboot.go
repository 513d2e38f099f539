package node

import (
	"strings"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// Reboot ends every container without warning and starts the node again, with
// an empty /run and none of Fairway's firewall rules. Images, the CNI's folders
// and the API server stay, so pods' status is stale until the kubelet notices.
func (n *Node) Reboot(t testing.TB) {
	t.Helper()
	n.init.Kill()
	n.cgroup.remove("kubepods")
	removePodLinks(t)
	n.removeFairwayTables(t)
	n.init.Restart(t)
	n.init.AwaitLog(t, "containerd is listening")
	n.awaitReady(t)
}

// removePodLinks does not wait for the pods' namespaces to go, which a test may hold open.
func removePodLinks(t testing.TB) {
	t.Helper()
	var links []netlink.Link
	harness.Eventually(t, "a list of links that nothing interrupts", func() (err error) {
		links, err = netlink.LinkList()
		return err
	})
	for _, link := range links {
		if link.Type() == "veth" && link.Attrs().MasterIndex == 0 {
			_ = netlink.LinkDel(link)
		}
	}
}

// removeFairwayTables spares the others: kube-proxy lives on, and would be slow to miss its own.
func (n *Node) removeFairwayTables(t testing.TB) {
	t.Helper()
	nft := func(args ...string) string {
		out, err := harness.Command{Path: n.programs["nft"], Args: args}.Output(t.Context())
		harness.Must(t, err)
		return out
	}
	for table := range strings.Lines(nft("list", "tables")) {
		if strings.Contains(table, "fairway") {
			nft(append([]string{"delete"}, strings.Fields(table)...)...)
		}
	}
}
