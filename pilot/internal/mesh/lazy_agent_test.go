package mesh_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/xdscache"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/xds"
)

var lazySidecar = follower{node: podNode("a", "pod-1", func(n *proxy.Node) { n.Lazy = true })}

func serviceOn(name, port string, n int) string {
	return object("Service", "a/"+name, fmt.Sprintf("clusterIP: 10.96.%d.%d, ports: [%s]", 1+n/200, 1+n%200, port))
}

const (
	httpOn80     = "{name: http, port: 80}"
	tcpOn5432    = "{name: tcp, port: 5432}"
	detectedOn80 = "{name: web, port: 80}"
	cartCluster  = "outbound|80||cart.a.svc.cluster.local"
)

// awaitStatus waits until the one proxy of a control plane meets a condition, as `fairway status` has it.
func awaitStatus(t *testing.T, m *mesh.Mesh, server *xds.Server, what string, met func(inspect.Proxy) bool) (p inspect.Proxy) {
	t.Helper()
	local := inspect.Local{Mesh: m, Streams: server.Streams, Describe: func() inspect.Replica { return inspect.Replica{} }}
	harness.Eventually(t, what, func() error {
		replicas, err := local.Status(t.Context())
		if err != nil || len(replicas[0].Proxies) != 1 || !met(replicas[0].Proxies[0]) {
			return errors.Join(err, fmt.Errorf("the status is %+v", replicas))
		}
		p = replicas[0].Proxies[0]
		return nil
	})
	return p
}

func isIn(state inspect.State) func(inspect.Proxy) bool {
	return func(p inspect.Proxy) bool { return p.State == state }
}

func TestALazySidecarsStatusIsThatOfItsEnvoy(t *testing.T) {
	m := meshOf(t, serviceOn("cart", httpOn80, 0), serviceOn("idle", httpOn80, 1))
	address, server := serve(t, m, nil)
	var refused atomic.Value
	refused.Store(cartCluster)
	a := startLazyAgent(t, lazySidecar, address, func(o *xdstest.Options) {
		o.Inspect = func(r xdstest.Response, _ xdstest.Config) error {
			// The empty cluster that takes a rejected one's place has little more than its name.
			name, _ := refused.Load().(string)
			if slices.ContainsFunc(r.Resources, func(r xdstest.Resource) bool { return r.Name == name && len(r.Body()) > 2*len(name) }) {
				return errors.New("not " + name)
			}
			return nil
		}
	})
	if p := awaitStatus(t, m, server, "a synced sidecar", isIn(inspect.Synced)); *p.Loaded != (inspect.Loaded{Of: 2}) {
		t.Errorf("before any call it has loaded %+v", p.Loaded)
	}

	// The control plane has long had its acknowledgement when Envoy first sees this cluster.
	a.envoy.Subscribe(xds.ClusterType, cartCluster)
	rejectsCart := func(p inspect.Proxy) bool {
		return p.State == inspect.Rejecting && p.Loaded.Clusters == 1 &&
			p.Rejections[0].Message == "not "+cartCluster && slices.Equal(p.Rejections[0].Resources, []string{cartCluster})
	}
	a.envoy.AwaitResource(t, xds.ClusterType, cartCluster)
	awaitStatus(t, m, server, "the rejection", rejectsCart)
	address, server = serve(t, m, nil)
	a.link.Retarget(address)
	a.link.Cut()
	a.link.Restore()
	awaitStatus(t, m, server, "another replica to learn of the rejection", rejectsCart)

	refused.Store("80")
	apply(t, m, object("DestinationRule", "a/cart", "host: cart, trafficPolicy: {loadBalancer: {simple: RANDOM}}"))
	awaitStatus(t, m, server, "the mended cluster to be accepted", isIn(inspect.Synced))

	culprit := object("VirtualService", "a/culprit", "hosts: [front.example.com], http: [{route: [{destination: {host: cart}}]}]")
	m.Apply(feed.Batch{Records: meshtest.Records(t, culprit), Since: time.Now()})
	if p := awaitStatus(t, m, server, "the routes' rejection", isIn(inspect.Rejecting)); len(p.Rejections[0].Objects) != 1 || p.Rejections[0].Objects[0].Name != "culprit" {
		t.Errorf("it is traced to %v", p.Rejections[0].Objects)
	}
}

func TestALazySidecarIsPendingUntilItsEnvoyHasAChange(t *testing.T) {
	m := meshOf(t, serviceOn("cart", httpOn80, 0))
	address, server := serve(t, m, nil)
	arrived, release := make(chan struct{}), make(chan struct{})
	a := startLazyAgent(t, lazySidecar, address, func(o *xdstest.Options) {
		o.Inspect = func(r xdstest.Response, held xdstest.Config) error {
			if r.TypeURL == xds.RouteType && held.Has(xds.RouteType, "80") {
				close(arrived)
				<-release
			}
			return nil
		}
	})
	awaitStatus(t, m, server, "a synced sidecar", isIn(inspect.Synced))
	apply(t, m, serviceOn("new", httpOn80, 1))
	<-arrived
	for range 100 {
		if p := awaitStatus(t, m, server, "the sidecar", func(inspect.Proxy) bool { return true }); p.State != inspect.Pending {
			t.Errorf("it is %s while its Envoy works on the change", p.State)
			break
		}
	}
	close(release)
	awaitStatus(t, m, server, "the change to be accepted", isIn(inspect.Synced))

	harness.Must(t, a.envoy.Close())
	awaitStatus(t, m, server, "an agent without its Envoy", isIn(inspect.Pending))
}

// Were they left out, their connections would go where those to unknown addresses do.
func TestListenersAreLoadedIfEnvoyRejectsTheOneThatWouldHoldTheirConnections(t *testing.T) {
	m := meshOf(t)
	address, _ := serve(t, m, nil)
	a := startLazyAgent(t, lazySidecar, address, func(o *xdstest.Options) {
		o.Inspect = func(r xdstest.Response, held xdstest.Config) error {
			if slices.Contains(r.Names(), "virtualOutbound") && held.Has(xds.ListenerType, "virtualOutbound") {
				return errors.New("no")
			}
			return nil
		}
	})
	a.envoy.AwaitComplete(t)
	apply(t, m, serviceOn("db", tcpOn5432, 0))
	a.envoy.AwaitResource(t, xds.ListenerType, "10.96.1.1_5432")
}

func TestAnAgentNoticesAControlPlaneThatDoesNotKnowLazySidecars(t *testing.T) {
	address, _ := serveProvider(t, emptyProvider{})
	if err := <-startLazyAgent(t, lazySidecar, address).ended; !errors.Is(err, xdscache.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

func serveProvider(t *testing.T, provider xds.Provider) (string, *xds.Server) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	ads := xds.NewServer(provider, xds.Options{})
	transport := grpc.NewServer(ads.ServerOptions()...)
	ads.Register(transport)
	go transport.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(transport.Stop)
	return listener.Addr().String(), ads
}

type emptyProvider struct{}

func (emptyProvider) Attach(_ context.Context, s *xds.Stream) (detach func(), err error) {
	s.Publish(xds.Snapshot{})
	return nil, nil
}

func TestANewServiceCostsALazySidecarTheSameFewBytesAtAnySize(t *testing.T) {
	for _, port := range []string{httpOn80, tcpOn5432, detectedOn80} {
		var sizes []int
		for _, others := range []int{3, 300} {
			var objects []string
			for i := range others {
				objects = append(objects, serviceOn(fmt.Sprint("s", i), []string{httpOn80, tcpOn5432, detectedOn80}[i%3], 1+i))
			}
			m := meshOf(t, objects...)
			before, size := lazySidecar.snapshot(m), 0
			apply(t, m, serviceOn("new", port, 0))
			for _, typeURL := range lazy.Types {
				set := lazySidecar.snapshot(m).Get(typeURL)
				for name := range set.ChangedSince(before.Get(typeURL)) {
					r, _ := set.Get(name)
					size += len(r.Bytes())
				}
			}
			sizes = append(sizes, size)
		}
		if sizes[0] != sizes[1] || sizes[0] == 0 || sizes[0] > 3000 {
			t.Errorf("a Service with the port %s takes %d bytes in a small mesh, and %d in a large one", port, sizes[0], sizes[1])
		}
	}
}
