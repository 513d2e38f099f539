package mesh_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

const registryOnly = "outboundTrafficPolicy: {mode: REGISTRY_ONLY}"

func TestClientsAreServedThroughoutAReload(t *testing.T) {
	m := meshOf(t, web, webSlice("one", "10.1.0.1"))
	address, _ := serve(t, m, nil)
	onDemand := follower{node: podNode("istio-system", "few", ofKind(ztunnel.node.Kind)), subscribe: map[string][]string{ambientapi.AddressType: {"/10.9.9.9"}}}
	early, leaving, asking := xdstest.Connect(t, sidecar.options(address)), xdstest.Connect(t, sidecar.options(address)), xdstest.Connect(t, onDemand.options(address))
	for _, c := range []*xdstest.Client{early, leaving, asking} {
		c.AwaitComplete(t)
	}

	// This follower holds the reload up, as a large mesh would.
	reached, proceed := make(chan struct{}), make(chan struct{})
	var once sync.Once
	var seen []bool
	stop := mesh.Follow(m, func(_ *incr.Ctx, s *mesh.State) bool {
		if s.Config.RegistryOnly {
			once.Do(func() { close(reached) })
			<-proceed
		}
		return s.Config.RegistryOnly
	}, func(now bool) { seen = append(seen, now) })
	defer stop()
	var reload sync.WaitGroup
	reload.Go(func() { m.Reconfigure(meshtest.Config(t, registryOnly)) })
	<-reached

	apply(t, m, webSlice("one", "10.1.0.2"))
	early.AwaitResource(t, xds.EndpointType, webCluster, "10.1.0.2")
	late := xdstest.Connect(t, sidecar.options(address))
	late.AwaitResource(t, xds.EndpointType, webCluster, "10.1.0.2")
	_ = leaving.Close()
	asking.Subscribe(ambientapi.AddressType, "/10.96.0.1")
	asking.AwaitResource(t, ambientapi.AddressType, "a/"+webHost)
	close(proceed)
	reload.Wait()

	if !slices.Equal(seen, []bool{false, true}) {
		t.Errorf("the follower was given %v, want the old setting and then the new", seen)
	}
	cold := meshtest.New(meshtest.Config(t, registryOnly))
	for _, each := range []*mesh.Mesh{m, cold} {
		apply(t, each, web, webSlice("one", "10.1.0.3"))
	}
	coldAddress, _ := serve(t, cold, nil)
	early.AwaitEqual(t, xdstest.Fetch(t, sidecar.options(coldAddress)))
	late.AwaitEqual(t, xdstest.Fetch(t, sidecar.options(coldAddress)))
	onDemand.subscribe = map[string][]string{ambientapi.AddressType: {"/10.96.0.1"}}
	asking.AwaitEqual(t, xdstest.Fetch(t, onDemand.options(coldAddress)))
}

func TestASettingWithoutEffectIsReportedAndDerivesNothing(t *testing.T) {
	m := meshOf(t, web)
	derived := 0
	defer mesh.Follow(m, func(*incr.Ctx, *mesh.State) bool { derived++; return true }, func(bool) {})()
	m.Reconfigure(meshtest.Config(t, "proxyHttpPort: 8000"))
	var problems []registry.Problem
	m.Read(func(_ *incr.Ctx, s *mesh.State) { problems = s.ConfigProblems })
	if derived != 1 || len(problems) != 1 || problems[0].Field != "proxyHttpPort" {
		t.Errorf("derived %d times, with problems %v; want once, and one problem with proxyHttpPort", derived, problems)
	}
}

// BenchmarkEndpointsDuringReload times endpoint changes, from the mesh to a client, with and without
// a reload of 10,000 Services under way. Each change is due at a set time, so a stall counts for all that it delays.
func BenchmarkEndpointsDuringReload(b *testing.B) {
	const services, namespaces, interval = 10000, 200, 10 * time.Millisecond
	m := meshOf(b, web, webSlice("one", "10.1.0.1"))
	address, _ := serve(b, m, nil)
	for n := range namespaces {
		batch := []string{object("Sidecar", fmt.Sprintf("n%d/own", n), `egress: [{hosts: ["./*", "a/*"]}]`)}
		for i := range services / namespaces {
			batch = append(batch, object("Service", fmt.Sprintf("n%d/s%d", n, i), fmt.Sprintf("clusterIP: 10.97.%d.%d, ports: [{name: http, port: 80}]", n, i+1)))
		}
		apply(b, m, batch...)
	}
	xdstest.Connect(b, sidecar.options(address)).AwaitComplete(b)
	var client *xdstest.Client
	for n := range namespaces {
		client = xdstest.Connect(b, follower{node: podNode(fmt.Sprint("n", n), "pod", nil)}.options(address))
		client.AwaitComplete(b)
	}
	var versions [2]feed.Batch
	for i := range versions {
		versions[i].Records = []registry.Record{inSource(meshtest.Records(b, "---\n"+webSlice("one", fmt.Sprint("10.1.0.", i+1)))[0], meshtest.Cluster)}
	}
	turn := 0
	measure := func(done <-chan struct{}) (took []time.Duration) {
		for due := time.Now(); ; due = due.Add(interval) {
			select {
			case <-done:
				return took
			case <-time.After(time.Until(due)):
			}
			turn = 1 - turn
			want := fmt.Sprint("10.1.0.", turn+1)
			m.Apply(versions[turn])
			arrived := <-client.When(func(c xdstest.Config) bool { return c.Has(xds.EndpointType, webCluster, want) })
			took = append(took, arrived.Sub(due))
		}
	}
	var usual, reloading []time.Duration
	for i := 0; b.Loop(); i++ {
		quiet, reloaded := make(chan struct{}), make(chan struct{})
		time.AfterFunc(2*time.Second, func() { close(quiet) })
		usual = append(usual, measure(quiet)...)
		config := meshtest.Config(b, []string{registryOnly, ""}[i%2])
		go func() {
			m.Reconfigure(config)
			time.AfterFunc(200*time.Millisecond, func() { close(reloaded) }) // its pushes count too
		}()
		reloading = append(reloading, measure(reloaded)...)
	}
	for name, took := range map[string][]time.Duration{"usual": usual, "reloading": reloading} {
		slices.Sort(took)
		b.ReportMetric(took[len(took)/2].Seconds()*1000, name+"-p50-ms")
		b.ReportMetric(took[len(took)*99/100].Seconds()*1000, name+"-p99-ms")
	}
}
