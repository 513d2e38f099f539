// Package procscan finds the network namespace of a running pod among the node's processes.
package procscan

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

// ErrNotFound means that the pod has no running sandbox, or none with those addresses.
var ErrNotFound = errors.New("none of the pod's processes is in a network namespace that has its address")

// The systemd cgroup driver writes a UID with underscores.
var podInCgroup = regexp.MustCompile(`pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})`)

// An Index holds the /proc folders of each pod's processes, by pod UID.
type Index map[string][]string

// Scan reads a mount of the node's /proc.
func Scan(proc string) (Index, error) {
	entries, err := os.ReadDir(proc)
	if err != nil {
		return nil, err
	}
	index := Index{}
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		dir := filepath.Join(proc, entry.Name())
		for _, uid := range podsOf(dir) {
			index[uid] = append(index[uid], dir)
		}
	}
	return index, nil
}

// podsOf returns more than one UID for a process in a cluster that itself runs in a pod.
func podsOf(process string) (uids []string) {
	cgroups, _ := os.ReadFile(filepath.Join(process, "cgroup")) // the process may have ended
	for _, match := range podInCgroup.FindAllSubmatch(cgroups, -1) {
		uids = append(uids, strings.ReplaceAll(string(match[1]), "_", "-"))
	}
	slices.Sort(uids)
	return slices.Compact(uids)
}

// Find opens a pod's namespace, and returns those of the addresses that it has. A pod's processes may
// have entered other namespaces or made their own, so it takes the oldest whose namespace has one.
func (index Index) Find(uid string, ips []netip.Addr) (*netns.Namespace, []netip.Addr, error) {
	started := map[string]uint64{}
	for _, process := range index[uid] {
		started[process] = startTime(process)
	}
	oldestFirst := slices.SortedFunc(slices.Values(index[uid]), func(a, b string) int { return cmp.Compare(started[a], started[b]) })

	failure := ErrNotFound
	for _, process := range oldestFirst {
		ns, err := netns.Open(filepath.Join(process, "ns", "net"))
		var held []netip.Addr
		if err == nil {
			held, err = ns.Held(ips)
		}
		// Since the scan, the process id may have passed to another pod.
		if len(held) > 0 && slices.Contains(podsOf(process), uid) {
			return ns, held, nil
		}
		ns.Close()
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ESRCH) {
			failure = fmt.Errorf("looking for the pod's network namespace: %w", err)
		}
	}
	return nil, nil, failure
}

func startTime(process string) uint64 {
	const field = 19 // starttime, counted from the end of the command's name, which may hold anything
	stat, _ := os.ReadFile(filepath.Join(process, "stat"))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= field {
		return ^uint64(0)
	}
	ticks, _ := strconv.ParseUint(fields[field], 10, 64)
	return ticks
}
