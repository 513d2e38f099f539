package cni_test

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/types"
	"github.com/vishvananda/netlink"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/standin"
)

const lateCaptures = "fairway_node_late_captures_total"

func TestAmbientPod(t *testing.T) {
	n, z := startNode(t)
	s := n.createPod(n.ambient, "web").newSandbox()
	s.mustAdd()

	// All of this holds by the time that ADD returns.
	s.wantCaptured()
	if info := z.Pods()[s.uid]; info.GetName() != "web" || info.GetNamespace() != n.ambient || info.GetServiceAccount() != "app" {
		t.Errorf("ztunnel was given %v", info)
	}
	if got := s.annotation(); got != capture.RedirectionEnabled {
		t.Errorf("the annotation is %q", got)
	}
	harness.StartBackend(t, harness.BackendOptions{Name: "application", Address: ":8080", Pod: s.Pod})
	neighbour := harness.NewPod(t)
	for ip, source := range map[netip.Addr]string{s.IP: capture.ProbeSourceV4, s.IPv6: capture.ProbeSourceV6} {
		probe, err := echo.Call(echo.Request{Address: harness.HostPort(ip, 8080)}.Do).Once(t.Context())
		if err := errors.Join(err, probe.From("application")); err != nil || !strings.Contains(probe.Remote, source) {
			t.Errorf("a probe of %s came from %s: %v", ip, probe.Remote, err)
		}
		call, err := echo.Call(echo.Request{Address: harness.HostPort(ip, 8080), Dial: neighbour.DialContext}.Do).Once(t.Context())
		harness.Must(t, errors.Join(err, call.From(standin.Name("web", capture.InboundPort))))
	}
	harness.Must(t, s.check())

	s.run().report()
	if got := n.status(); !regexp.MustCompile(n.ambient + `/web +ambient +captured +` + s.IP.String()).MatchString(got) {
		t.Errorf("status:\n%s", got)
	}
	if got := n.status("-o", "json"); !strings.Contains(got, `"uid":"`+s.uid+`","mode":"ambient","state":"captured"`) {
		t.Errorf("status: %s", got)
	}
	n.awaitMetric(1, "fairway_node_pods", `mode="ambient"`, `state="captured"`)
	n.awaitMetric(0, lateCaptures)

	s.kill()
	s.del()
	n.awaitOnly(z)
	s.delete()
	n.awaitMetric(0, "fairway_node_pods")
}

func TestPodsThatStayOut(t *testing.T) {
	n := newNode(t)
	excluded := n.api.Namespace(t)
	n.labelNamespace(excluded, "ambient")
	n.startAgent("--excludeNamespaces=" + excluded)
	z := n.startZtunnel()
	static := n.createPod(n.ambient, "static", annotated(corev1.MirrorPodAnnotationKey, "hash-of-the-file"), func(p *corev1.Pod) { p.Spec.ServiceAccountName = "" })
	static.uid = "hash-of-the-file"
	outsiders := []*sandbox{
		n.createPod(n.ambient, "opted-out", func(p *corev1.Pod) { p.Labels[capture.DataplaneModeLabel] = "none" }).start(),
		n.createPod(n.ambient, "host", func(p *corev1.Pod) { p.Spec.HostNetwork = true }).newSandbox().run().report(),
		n.createPod(excluded, "excluded").start(),
		static.start(),
		n.createPod(n.plain, "forged", annotated(capture.RedirectionAnnotation, "enabled")).start(),
	}
	outsiders[len(outsiders)-1].awaitAnnotation("")
	n.awaitOnly(z, n.createPod(n.ambient, "member").start())
	for _, s := range outsiders {
		s.awaitTables("")
	}
}

func TestRunningPodsJoinAndLeave(t *testing.T) {
	n, z := startNode(t)
	s := n.createPod(n.plain, "web").start()
	joins := func() {
		t.Helper()
		s.awaitAnnotation(capture.RedirectionEnabled)
		s.wantCaptured()
		n.awaitOnly(z, s)
	}
	leaves := func() {
		t.Helper()
		s.awaitAnnotation("")
		n.awaitOnly(z)
		s.awaitTables("")
		harness.Must(t, s.Do(func() error {
			rules, err := netlink.RuleListFiltered(netlink.FAMILY_ALL, &netlink.Rule{Table: 100}, netlink.RT_FILTER_TABLE)
			if len(rules) > 0 {
				return fmt.Errorf("routing rules are left: %v", rules)
			}
			return err
		}))
	}
	n.labelNamespace(n.plain, "ambient")
	joins()
	s.label("none")
	leaves()
	n.labelNamespace(n.plain, "")
	s.label("ambient")
	joins()
	s.label("")
	leaves()
	n.awaitMetric(2, lateCaptures, `cause="relabelled"`)
	n.awaitMetric(0, lateCaptures, `cause="missed_plugin"`)
}

func TestPodThatMissedThePluginIsCapturedAndCounted(t *testing.T) {
	n := newNode(t)
	n.startAgent()
	ambient := n.createPod(n.ambient, "ambient").newSandbox().run().report()
	sidecar := n.createPod(n.ambient, "sidecar", withSidecar).newSandbox().run().report()
	sidecar.awaitTables(sidecarTable)

	// Until a ztunnel takes it, it keeps its traffic. A new pod does not start.
	n.awaitMetric(1, "fairway_node_pods", `state="waiting"`)
	ambient.wantUntouched("")
	if status := n.status(); !strings.Contains(status, "no ztunnel is connected") {
		t.Errorf("the status:\n%s", status)
	}
	n.createPod(n.ambient, "new").newSandbox().wantRefusal(types.ErrTryAgainLater, "no ztunnel is connected")
	n.startZtunnel()
	ambient.awaitAnnotation(capture.RedirectionEnabled)
	ambient.wantCaptured()
	n.awaitMetric(2, lateCaptures, `cause="missed_plugin"`)
}

func TestCacheLagsTheRuntime(t *testing.T) {
	n, z := startNode(t)
	earlier := n.createPod(n.ambient, "web-0", func(p *corev1.Pod) { p.Labels[capture.DataplaneModeLabel] = "none" }).start()
	sentinel := n.createPod(n.ambient, "sentinel").newSandbox().run().report()
	n.awaitOnly(z, sentinel) // so the cache has the earlier pod

	catchUp := n.gate.lag(t)
	earlier.delete()
	later := n.createPod(n.ambient, "web-0").start()
	later.wantCaptured()
	(&pod{n, n.ambient, "web-0", "a-third-uid"}).newSandbox().wantRefusal(types.ErrTryAgainLater, "the one of that name has UID "+later.uid)

	n.labelNamespace(n.plain, "ambient")
	justLabelled := n.createPod(n.plain, "web").start()
	justLabelled.wantCaptured()

	// The cache never sees this one, and no DEL comes.
	fleeting := n.createPod(n.ambient, "fleeting").start()
	fleeting.delete()
	n.awaitOnly(z, sentinel, later, justLabelled)
	catchUp()
	sentinel.delete()
	n.awaitOnly(z, later, justLabelled)
	n.awaitMetric(1, lateCaptures)
}

func TestFinishedAndDeletedPodsAreCleanedUpWithoutDel(t *testing.T) {
	n, z := startNode(t)
	job, deleted := n.createPod(n.ambient, "job").start(), n.createPod(n.ambient, "deleted").start()
	n.awaitOnly(z, job, deleted)
	job.patch(`{"status":{"phase":"Succeeded"}}`, "status")
	deleted.delete()
	n.awaitOnly(z)
}

func TestLateDeleteLeavesAReusedAddress(t *testing.T) {
	n, z := startNode(t)
	old := n.createPod(n.ambient, "old").start()
	old.kill()
	heir := n.createPod(n.ambient, "heir").newSandbox()
	move := func(s *sandbox, change func(netlink.Link, *netlink.Addr) error) {
		harness.Must(t, s.Do(func() error {
			eth0, err := netlink.LinkByName("eth0")
			for _, cidr := range []string{old.IP.String() + "/16", old.IPv6.String() + "/64"} {
				address, _ := netlink.ParseAddr(cidr)
				err = errors.Join(err, change(eth0, address))
			}
			return err
		}))
	}
	move(old, netlink.AddrDel)
	move(heir, netlink.AddrAdd)
	heir.IP, heir.IPv6 = old.IP, old.IPv6
	heir.mustAdd()
	heir.run().report()

	old.label("ambient") // the agent looks at it again, and must not give it the address back
	n.awaitOnly(z, heir)
	old.delete()
	n.awaitMetric(1, "fairway_node_pods")
	n.awaitOnly(z, heir)
}

func TestLateDelLeavesThePodsNewSandbox(t *testing.T) {
	n, z := startNode(t)
	first := n.createPod(n.ambient, "web").start()
	first.kill()
	second := first.start()
	first.del()
	n.awaitOnly(z, second)
	second.wantCaptured()
}
