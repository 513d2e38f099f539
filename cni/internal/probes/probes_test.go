package probes

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

func newSet(t *testing.T) *Set {
	harness.RequirePrivateNetwork(t)
	host, err := netns.Current()
	harness.Must(t, err)
	t.Cleanup(host.Close)
	s := New(host)
	t.Cleanup(func() { harness.Must(t, s.Uninstall()) })
	return s
}

func TestAddressesBelongToTheirLatestPod(t *testing.T) {
	s := newSet(t)
	a, b := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("fd00::1")
	want := func(want string) {
		t.Helper()
		if pods, err := s.Pods(); fmt.Sprint(pods) != want || err != nil {
			t.Errorf("got %v, %v; want %s", pods, err, want)
		}
	}
	want("map[]")
	harness.Must(t, errors.Join(s.Assign("old", []netip.Addr{a, b}), s.Assign("new", []netip.Addr{a})))
	want("map[new:[10.0.0.1] old:[fd00::1]]")
	harness.Must(t, s.Assign("old", nil))
	want("map[new:[10.0.0.1]]")

	harness.Nft(t, nil, "flush chain inet fairway-probes leaving")
	harness.Must(t, s.Assign("other", []netip.Addr{b}))
	want("map[new:[10.0.0.1] other:[fd00::1]]")
}

func TestOnlyRootsDirectConnectionsPassForProbes(t *testing.T) {
	s, pod := newSet(t), harness.NewPod(t)
	harness.StartBackend(t, harness.BackendOptions{Address: ":80", Pod: pod})
	harness.Must(t, s.Assign("pod", []netip.Addr{pod.IP}))
	harness.Nft(t, nil, "add table ip services { chain out { type nat hook output priority -100; ip daddr 10.96.0.9 dnat to "+pod.IP.String()+"; }; }")
	for name, c := range map[string]struct {
		request echo.Request
		probe   bool
	}{
		"from the node":     {echo.Request{Address: harness.HostPort(pod.IP, 80)}, true},
		"through a Service": {echo.Request{Address: "10.96.0.9:80"}, false},
		"from a pod":        {echo.Request{Address: harness.HostPort(pod.IP, 80), Dial: harness.NewPod(t).DialContext}, false},
	} {
		reply, err := echo.Call(c.request.Do).Once(t.Context())
		if err != nil || strings.HasPrefix(reply.Remote, capture.ProbeSourceV4) != c.probe {
			t.Errorf("%s: came from %s: %v", name, reply.Remote, err)
		}
	}
}
