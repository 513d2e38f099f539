package bench

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
)

// A trial takes one control plane through one scenario, and leaves the mesh as it found it.
type trial struct {
	*testing.B
	plane
	mesh   *fleet.Mesh
	scoped bool
	fleet  fleet.Fleet
	record func(figure string, value float64)

	moreEndpoints bool // a scoped proxy also has those of subsets and of routes' destinations
	addressesUsed int
	leftovers     []func()
}

func (t *trial) tidy() {
	for _, undo := range t.leftovers {
		undo()
	}
}

// measure records the control plane's processor time and output, for each of the steps that do makes.
func (t *trial) measure(phase string, steps int, do func()) {
	t.settle(100 * time.Millisecond)
	cpu, sent := t.cpu(), t.fleet.Bytes()
	do()
	t.settle(100 * time.Millisecond)
	t.record(phase+"_cpu_ms", milliseconds(t.cpu()-cpu)/float64(steps))
	t.record(phase+"_sent_kb", float64(t.fleet.Bytes()-sent)/1024/float64(steps))
}

// A change is a write to the API server, and how a proxy that it concerns shows that it has arrived.
type change struct {
	namespace string
	write     func(context.Context) error
	arrived   func(xdstest.Config) bool
	proxies   fleet.Fleet // if set, it concerns only these
}

// latency returns the time from the start of the write until the last proxy has the change.
func (t *trial) latency(c change) (time.Duration, error) {
	concerned := t.fleet
	if c.proxies != nil {
		concerned = c.proxies
	} else if t.scoped {
		concerned = t.fleet.In(c.namespace)
	}
	wait, began := concerned.Expect(c.arrived), time.Now()
	if err := c.write(t.Context()); err != nil {
		return 0, err
	}
	last, err := wait()
	return last.Sub(began), err
}

// oneByOne makes changes with a pause after each, and records their median latency.
func (t *trial) oneByOne(phase string, steps int, next func(step int) change, pause func(time.Duration)) {
	latencies := make([]time.Duration, steps)
	for step := range steps {
		var err error
		latencies[step], err = t.latency(next(step))
		harness.Must(t, err)
		pause(15 * time.Millisecond)
	}
	t.record(phase+"_ms", percentile(latencies, 50))
}

func (t *trial) measureOneByOne(phase string, steps int, next func(step int) change) {
	t.measure(phase, steps, func() { t.oneByOne(phase, steps, next, t.settle) })
}

func percentile(latencies []time.Duration, percent int) float64 {
	slices.Sort(latencies)
	return milliseconds(latencies[len(latencies)*percent/100])
}

// target picks a Service whose pods have proxies. Successive steps get different ones, in different namespaces.
func (t *trial) target(step int) fleet.Service {
	const stride = 23
	return fleet.Service(step * stride % t.targets())
}

func (t *trial) targets() int { return min(max(len(t.fleet)/fleet.PodsPerService, 1), t.mesh.Services) }

// undo reverses some steps once the control plane has gone, where it costs nothing that is measured.
func (t *trial) undo(steps int, do func(ctx context.Context, step int) error) {
	t.leftovers = append(t.leftovers, func() {
		fleet.InParallel(t, steps, func(step int) error { return do(context.Background(), step) })
	})
}
