package mtls

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const (
	costRounds       = 60
	requestsPerRound = 1600
	// maxMetricsCost is what the default metrics may add to Envoy's CPU for a request, in percent.
	maxMetricsCost = 15
)

// A trio is a client with a sidecar, and a server with one and without.
type trio struct{ client, server, plain *workload }

// BenchmarkMetricsCost compares sidecars that report the default metrics with sidecars that report none.
// The two take turns in short rounds, so that other load on the machine weighs on both alike.
func BenchmarkMetricsCost(b *testing.B) {
	m := sharedMesh(b)
	start := func(disabled bool) trio {
		namespace := m.Namespace(b)
		m.Apply(b, namespace, fmt.Sprintf(`{apiVersion: telemetry.istio.io/v1, kind: Telemetry, metadata: {name: default}, spec: {metrics: [{overrides: [{disabled: %t}]}]}}`, disabled))
		plain, server := m.startPlain(b, namespace, "plain"), m.startNamed(b, namespace, "server")
		return trio{m.startNamed(b, namespace, "client"), server, plain}
	}
	with, without := start(false), start(true)
	for _, connections := range []int{1, 16} {
		b.Run(fmt.Sprint("mtls/connections=", connections), func(b *testing.B) {
			compareCost(b, newLoad(b, connections, with.client, with.server), newLoad(b, connections, without.client, without.server))
		})
		b.Run(fmt.Sprint("plaintext/connections=", connections), func(b *testing.B) {
			compareCost(b, newLoad(b, connections, with.client, with.plain), newLoad(b, connections, without.client, without.plain))
		})
	}
	for counts, all := range map[bool]trio{true: with, false: without} {
		for _, w := range []*workload{all.client, all.server} {
			if page := w.admin(b, "/stats?filter=^istio.requests_total"); (page != "") != counts {
				b.Errorf("%s/%s should count requests: %t, and has %q", w.namespace, w.name, counts, page)
			}
		}
	}
}

func compareCost(b *testing.B, with, without *load) {
	with.round(b)
	without.round(b)
	sides := []string{"client", "server"}[:len(with.envoys)]
	base, added := make([][]float64, len(sides)), make([][]float64, len(sides))
	for round := range costRounds {
		var on, off []float64
		if round%2 == 0 {
			on, off = with.round(b), without.round(b)
		} else {
			off, on = without.round(b), with.round(b)
		}
		for i := range sides {
			base[i], added[i] = append(base[i], off[i]), append(added[i], 100*(on[i]/off[i]-1))
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, side := range sides {
		slices.Sort(base[i])
		slices.Sort(added[i])
		median := added[i][costRounds/2]
		b.ReportMetric(base[i][costRounds/2], side+"-base-µs")
		b.ReportMetric(median, side+"-added-%")
		b.Logf("%s: %.1f%% of %.0f µs, with quartiles %.1f and %.1f", side, median, base[i][costRounds/2], added[i][costRounds/4], added[i][3*costRounds/4])
		if median > maxMetricsCost {
			b.Errorf("the %s's metrics cost more than %d%%", side, maxMetricsCost)
		}
	}
}

// A load is small HTTP/1.1 requests on connections that stay open.
type load struct {
	client      *http.Client
	url         string
	connections int
	envoys      []int // their process ids
}

func newLoad(b *testing.B, connections int, from, to *workload) *load {
	harness.AwaitBackend(b, to.name, from.call(to, httpPort))
	transport := &http.Transport{DialContext: from.pod.DialContext, MaxIdleConnsPerHost: connections}
	b.Cleanup(transport.CloseIdleConnections)
	l := &load{&http.Client{Transport: transport}, "http://" + harness.HostPort(to.clusterIP, httpPort), connections, []int{from.envoyPID(b)}}
	if to.agent != nil {
		l.envoys = append(l.envoys, to.envoyPID(b))
	}
	return l
}

// round returns the microseconds of CPU that each Envoy took for a request.
func (l *load) round(b *testing.B) (costs []float64) {
	var before []time.Duration
	for _, pid := range l.envoys {
		before = append(before, cpuOf(b, pid))
	}
	var senders errgroup.Group
	for range l.connections {
		senders.Go(func() (err error) {
			for i := 0; i < requestsPerRound/l.connections && err == nil; i++ {
				err = l.request()
			}
			return err
		})
	}
	harness.Must(b, senders.Wait())
	for i, pid := range l.envoys {
		costs = append(costs, float64((cpuOf(b, pid)-before[i]).Microseconds())/requestsPerRound)
	}
	return costs
}

func (l *load) request() error {
	response, err := l.client.Get(l.url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", response.StatusCode)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// envoyPID finds the agent's one child.
func (w *workload) envoyPID(b *testing.B) int {
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range statuses {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", w.agent.PID())) {
			pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			harness.Must(b, err)
			return pid
		}
	}
	b.Fatalf("%s has no Envoy", w.name)
	return 0
}

func cpuOf(b *testing.B, pid int) time.Duration {
	const schedulerClock = 2 // how Linux numbers a process's clocks: see clock_getcpuclockid(3)
	var used unix.Timespec
	harness.Must(b, unix.ClockGettime(^int32(pid)<<3+schedulerClock, &used))
	return time.Duration(used.Nano())
}
