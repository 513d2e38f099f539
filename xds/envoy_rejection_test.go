package xds_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/xds"
)

// envoyFaults are resources named "bad". Envoy drops the whole response if one breaks a constraint of
// its protobuf definitions. For other faults it applies all other clusters and listeners, and some
// of the other endpoints and routes.
func envoyFaults() map[string]*xds.Resource {
	pipe := &corev3.Address{Address: &corev3.Address_Pipe{Pipe: &corev3.Pipe{Path: "/a\x00b"}}}
	return map[string]*xds.Resource{
		"cluster constraint": encode("bad", &clusterv3.Cluster{Name: "bad", ConnectTimeout: durationpb.New(-time.Second)}),
		"cluster policy":     encode("bad", &clusterv3.Cluster{Name: "bad", LbPolicy: clusterv3.Cluster_CLUSTER_PROVIDED}),
		"priority 140":       encode("bad", &endpointv3.ClusterLoadAssignment{ClusterName: "bad", Endpoints: []*endpointv3.LocalityLbEndpoints{{Priority: 140}}}),
		"NUL in a path": encode("bad", &endpointv3.ClusterLoadAssignment{ClusterName: "bad", Endpoints: []*endpointv3.LocalityLbEndpoints{{
			LbEndpoints: []*endpointv3.LbEndpoint{{HostIdentifier: &endpointv3.LbEndpoint_Endpoint{Endpoint: &endpointv3.Endpoint{Address: pipe}}}},
		}}}),
		"listener constraint":     listener("bad", 70000, "bad"),
		"listener without chains": encode("bad", &listenerv3.Listener{Name: "bad", Address: loopback(0)}),
		"duplicate domain":        encode("bad", &routev3.RouteConfiguration{Name: "bad", VirtualHosts: []*routev3.VirtualHost{virtualHost("a", "a"), virtualHost("a", "b")}}),
	}
}

func TestEnvoyGetsAllButTheResourceThatItRejects(t *testing.T) {
	for name, fault := range envoyFaults() {
		t.Run(name, func(t *testing.T) {
			forEachVariant(t, func(t *testing.T, variant xds.Variant) {
				t.Parallel()
				rejectOne(t, variant, fault)
			})
		})
	}
}

func rejectOne(t *testing.T, variant xds.Variant, fault *xds.Resource) {
	const services = 12
	f := serveOnLoopback(t, xds.Options{AckTimeout: time.Hour})
	var ports []int
	for range services + 1 {
		ports = append(ports, harness.FreePort(t))
	}
	// Each revision changes every resource, and all four types must arrive for its backend to answer.
	publish := func(revision int, faulty bool) (backend string) {
		backend = fmt.Sprint("revision-", revision)
		address := harness.StartBackend(t, harness.BackendOptions{Name: backend}).Address
		var snapshot xds.Snapshot
		for i, port := range ports[:services] {
			name := fmt.Sprint("service-", i)
			own := name + "-" + backend
			snapshot = with(snapshot, listener(name, port, own), route(own, own), cluster(own, 0), endpointsAt(own, address),
				cluster(name, revision), endpoints(name, revision))
		}
		if faulty {
			snapshot = with(snapshot, listener("bad", ports[services], "bad"), route("bad", "bad"), cluster("bad", 0), endpoints("bad", 1), fault)
		}
		f.publish(snapshot)
		return backend
	}
	await := func(backend string, rejected ...string) {
		t.Helper()
		harness.Eventually(t, "the status to settle", func() error { return f.rejectsOnly(rejected) })
		for _, port := range ports[:services] {
			harness.AwaitBackend(t, backend, echo.Request{Address: harness.Loopback(port)}.Do)
		}
	}

	first := publish(1, true)
	harness.StartEnvoy(t, harness.EnvoyOptions{Bootstrap: f.bootstrap(variant), AllowRejections: true})
	await(first, "bad")
	await(publish(2, false))
	await(publish(3, true), "bad")
}

// rejectsOnly returns nil if the server's only client has accepted all of the four types but those names.
func (f *fixture) rejectsOnly(names []string) error {
	streams := f.Streams()
	if len(streams) != 1 || len(streams[0].Types) != 4 {
		return fmt.Errorf("streams: %+v", streams)
	}
	var rejected []string
	for _, state := range streams[0].Types {
		if state.State == xds.Pending {
			return fmt.Errorf("%+v", state)
		}
		if state.Rejection != nil {
			rejected = append(rejected, state.Rejection.Names...)
		}
	}
	if !slices.Equal(rejected, names) {
		return fmt.Errorf("rejected %q, want %q", rejected, names)
	}
	return nil
}
