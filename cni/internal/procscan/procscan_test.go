package procscan

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

const uid = "0b1c2d3e-0000-4000-8000-123456789abc"

func addProcess(t *testing.T, proc, pid, cgroup string, started int, pod *harness.Pod) {
	dir := filepath.Join(proc, pid)
	stat := fmt.Sprintf("%s (odd) 1 2 name) S%s %d 0 0\n", pid, strings.Repeat(" 0", 18), started)
	harness.Must(t, errors.Join(
		os.MkdirAll(dir+"/ns", 0o755), os.Symlink(pod.Path(), dir+"/ns/net"),
		os.WriteFile(dir+"/cgroup", []byte(cgroup), 0o644), os.WriteFile(dir+"/stat", []byte(stat), 0o644)))
}

func find(t *testing.T, proc string, ips ...netip.Addr) ([]netip.Addr, error) {
	index, err := Scan(proc)
	harness.Must(t, err)
	ns, held, err := index.Find(uid, ips)
	ns.Close()
	return held, err
}

func TestCgroupLayouts(t *testing.T) {
	pod := harness.NewPod(t)
	for _, cgroup := range []string{
		"0::/kubepods/burstable/pod" + uid + "/abc\n",
		"0::/../../kubepods-besteffort-pod" + strings.ReplaceAll(uid, "-", "_") + ".slice/cri-containerd-abc.scope\n",
		"3:cpu:/kubepods/pod" + uid + "/abc\n2:memory:/kubepods/pod" + uid + "/abc\n0::/\n",
		"0::/kubepods/podffffffff-0000-4000-8000-123456789abc/node/kubepods/pod" + uid + "/abc\n",
	} {
		proc := t.TempDir()
		addProcess(t, proc, "7", cgroup, 1, pod)
		if _, err := find(t, proc, pod.IP); err != nil {
			t.Errorf("%q: %v", cgroup, err)
		}
	}
}

func TestOnlyThePodsOwnNamespaceIsTaken(t *testing.T) {
	proc, cgroup := t.TempDir(), "0::/kubepods/pod"+uid+"/abc\n"
	own, nested, neighbour := harness.NewPod(t), harness.NewPod(t), harness.NewPod(t)
	addProcess(t, proc, "1", "0::/kubepods/podffffffff-0000-4000-8000-123456789abc/abc\n", 1, neighbour)
	if _, err := find(t, proc, neighbour.IP); !errors.Is(err, ErrNotFound) {
		t.Errorf("with a stale address that another pod has now: %v", err)
	}

	addProcess(t, proc, "10", cgroup, 5, neighbour) // has entered another pod's namespace
	addProcess(t, proc, "20", cgroup, 100, nested)
	addProcess(t, proc, "30", cgroup, 20, own)
	if held, err := find(t, proc, nested.IP, own.IP); len(held) != 1 || held[0] != own.IP {
		t.Errorf("got %v, %v; want the oldest process that has an address, with %s", held, err, own.IP)
	}
}
