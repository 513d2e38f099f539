package bench

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
	"github.com/fairway-mesh/fairway/xds"
)

func (t *trial) connect(all []xdstest.Options) {
	if *metrics {
		for _, options := range all {
			options.Node.Metadata.Fields["FAIRWAY_METRICS"] = structpb.NewStringValue("true")
		}
	}
	t.measure("connect", 1, func() {
		began := time.Now()
		t.fleet = fleet.Connect(t, all)
		t.awaitComplete("connect", began)
	})
	t.verify()
}

// reconnect drops every stream at once. The proxies come back with the versions that they hold.
func (t *trial) reconnect() {
	t.measure("reconnect", 1, func() {
		began := time.Now()
		for _, p := range t.fleet {
			p.Reconnect("")
		}
		t.awaitComplete("reconnect", began)
	})
}

func (t *trial) awaitComplete(phase string, began time.Time) {
	last, err := t.fleet.Expect(nil)()
	harness.Must(t, err)
	t.record(phase+"_ms", milliseconds(last.Sub(began)))
}

// endpointChanges returns steps that each give a Service an address that it has never had.
func (t *trial) endpointChanges(steps int) func(step int) change {
	first := t.addressesUsed
	t.addressesUsed += steps
	t.undo(min(steps, t.targets()), func(ctx context.Context, step int) error { return t.mesh.SetEndpoints(ctx, t.target(step)) })
	return func(step int) change {
		service := t.target(step)
		// The Service keeps its earlier ones, so that a later step cannot hide one that is still on its way.
		var ips []string
		for earlier := step; earlier >= 0; earlier -= t.targets() {
			ips = append(ips, fleet.SpareIP(first+earlier))
		}
		write := func(ctx context.Context) error { return t.mesh.SetEndpoints(ctx, service, ips...) }
		return change{namespace: service.Namespace(), write: write, arrived: fleet.HasEndpoint(service.Cluster(), ips[0])}
	}
}

func (t *trial) changeEndpoints(steps int) {
	t.measureOneByOne("endpoint", steps, t.endpointChanges(steps))
}

func (t *trial) changeEndpointsAmongHostile(hostile, steps int) {
	defer fleet.ConnectHostile(t, t.mesh.Sidecars(hostile, t.plaintext())).Reform()
	t.oneByOne(hostilePhase, steps, t.endpointChanges(steps), time.Sleep)
}

// churn makes endpoint changes at a steady rate, without waiting for one to arrive before the next.
func (t *trial) churn(perSecond int) {
	steps := t.targets() // no Service twice, as its writes could overtake each other
	next, latencies := t.endpointChanges(steps), make([]time.Duration, steps)
	t.measure("churn", steps, func() {
		var changes errgroup.Group
		began := time.Now()
		for step := range steps {
			time.Sleep(time.Until(began.Add(time.Duration(step) * time.Second / time.Duration(perSecond))))
			changes.Go(func() (err error) {
				latencies[step], err = t.latency(next(step))
				return err
			})
		}
		harness.Must(t, changes.Wait())
	})
	t.record("churn_p50_ms", percentile(latencies, 50))
	t.record("churn_p99_ms", percentile(latencies, 99))
}

func (t *trial) annotatePods(steps int) {
	t.measure(idlePhase, steps, func() {
		for step := range steps {
			harness.Must(t, t.mesh.Annotate(t.Context(), fleet.Pod(step%len(t.fleet)), unique(step)))
		}
	})
}

func (t *trial) addServices(steps int) {
	name := func(step int) string { return "added-" + strconv.Itoa(step) }
	t.undo(steps, func(ctx context.Context, step int) error {
		return t.mesh.RemoveService(ctx, t.target(step).Namespace(), name(step))
	})
	t.measureOneByOne("service", steps, func(step int) change {
		namespace, ip := t.target(step).Namespace(), fleet.SpareIP(step)
		write := func(ctx context.Context) error { return t.mesh.AddService(ctx, namespace, name(step), ip) }
		return change{namespace: namespace, write: write, arrived: fleet.RoutesTo(fleet.Cluster(namespace, name(step), 80), ip)}
	})
}

func (t *trial) changeRoutes(steps int) {
	t.measureOneByOne("route", steps, func(step int) change {
		service, name := t.target(step), unique(step)
		write := func(ctx context.Context) error { return t.mesh.SetRoute(ctx, service, name) }
		return change{namespace: service.Namespace(), write: write, arrived: func(held xdstest.Config) bool { return held.Has(xds.RouteType, "80", name) }}
	})
}

func (t *trial) changeWorkloads(steps int) {
	t.measureOneByOne("workload", steps, func(step int) change {
		pod, revision := fleet.Pod(step%t.mesh.Pods), unique(step)
		return change{
			write:   func(ctx context.Context) error { return t.mesh.SetRevision(ctx, pod, revision) },
			arrived: func(held xdstest.Config) bool { return held.Has(addressType, workloadName(pod), revision) },
		}
	})
}

// unique returns a value that no earlier trial has written.
func unique(step int) string { return fmt.Sprintf("r%d-%d", step, time.Now().UnixNano()) }
