package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
)

func planes() []string {
	if os.Getenv("ISTIOD") == "" {
		return []string{fairway}
	}
	return []string{fairway, istiod}
}

// istiodSettings leave out what stock Envoy lacks and the webhooks, and take away istiod's
// deliberate delays and its limit on new streams.
var istiodSettings = []string{
	"PILOT_ENABLE_METADATA_EXCHANGE=false", "PILOT_ENABLE_ALPN_FILTER=false",
	"INJECT_ENABLED=false", "INJECTION_WEBHOOK_CONFIG_NAME=", "VALIDATION_WEBHOOK_CONFIG_NAME=", "POD_NAME=istiod",
	"PILOT_DEBOUNCE_AFTER=1ms", "PILOT_ENABLE_EDS_DEBOUNCE=false", "PILOT_MAX_REQUESTS_PER_SECOND=100000",
}

// A plane is the control plane being measured.
type plane struct {
	name                string
	process             *harness.Process
	address, tlsAddress string
}

func (t *trial) start(name string, ambient bool) {
	free := func() string { return harness.Loopback(harness.FreePort(t)) }
	t.name, t.address, t.tlsAddress = name, free(), harness.HostPort(harness.HostIP, harness.FreePort(t)) // which pods can reach
	readiness := free()
	command := harness.Command{Dir: t.TempDir(), Args: []string{
		"discovery", "--kubeconfig=" + t.mesh.API.Kubeconfig, "--namespace=" + fleet.RootNamespace,
		"--grpcAddr=" + t.address, "--secureGRPCAddr=" + t.tlsAddress, "--httpsAddr=",
		"--httpAddr=" + readiness, "--monitoringAddr=" + free(),
	}}
	switch name {
	case fairway:
		command.Path = harness.StaticBinary(t, "fairway")
	case previous:
		command.Path = harness.Peer(t, previous)
	default:
		command.Path = harness.Peer(t, "istiod")
		command.Args = append(command.Args, "--ctrlz_address=127.0.0.1", "--ctrlz_port=0")
		command.Env = append(slices.Clip(istiodSettings), "PILOT_ENABLE_AMBIENT="+strconv.FormatBool(ambient))
	}

	began := time.Now()
	t.process = harness.Start(t, command)
	t.Cleanup(func() { _ = t.process.Stop(t) }) // so that it gives up the lead, and the next need not wait
	for {
		_, err := harness.Get("http://" + readiness + "/ready")
		if err == nil {
			break
		}
		if !t.process.Running() || time.Since(began) > harness.Patience {
			t.Fatalf("%s did not become ready: %v", name, err)
		}
		time.Sleep(10 * time.Millisecond) // the harness would back off, and blur the figure
	}
	t.record("ready_ms", milliseconds(time.Since(began)))
	t.settle(time.Second)
	t.record("idle_rss_mb", t.megabytes("VmRSS"))
}

// cpu returns the processor time that the control plane has used. /proc counts only in ticks of 10 ms.
func (t *trial) cpu() time.Duration { return t.cpuOf(t.process.PID()) }

func (t *trial) cpuOf(pid int) time.Duration {
	const schedulerClock = 2 // how Linux numbers a process's clocks: see clock_getcpuclockid(3)
	var used unix.Timespec
	harness.Must(t, unix.ClockGettime(^int32(pid)<<3+schedulerClock, &used))
	return time.Duration(used.Nano())
}

func (t *trial) megabytes(field string) float64 { return t.megabytesOf(t.process.PID(), field) }

func (t *trial) megabytesOf(pid int, field string) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	harness.Must(t, err)
	kilobytes, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(text)[1]), 64)
	harness.Must(t, err)
	return kilobytes / 1024
}

// settle waits for a period in which the control plane is nearly idle, but not for ever.
func (t *trial) settle(period time.Duration) {
	for began := time.Now(); time.Since(began) < 30*period; {
		before := t.cpu()
		if time.Sleep(period); t.cpu()-before < period/20 {
			return
		}
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
