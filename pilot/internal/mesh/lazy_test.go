package mesh_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	tcpproxyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/xdscache"
	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/xds"
)

// A lazyAgent is the agent's own cache, between a mesh and a simulated Envoy.
type lazyAgent struct {
	follower
	link  *harness.Relay
	envoy *xdstest.Client
	ended <-chan error
}

const replay = "replay|"

// startCache returns a channel that gets the result of Follow.
func startCache(t *testing.T, controlPlane string, listener net.Listener, replaySocket string) <-chan error {
	t.Helper()
	conn, err := grpc.NewClient(controlPlane, grpc.WithTransportCredentials(insecure.NewCredentials()))
	harness.Must(t, err)
	cache, ended := xdscache.New(replaySocket, slog.New(slog.DiscardHandler)), make(chan error, 1)
	server := cache.NewServer()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(listener) })
	running.Go(func() { ended <- cache.Follow(ctx, conn) })
	t.Cleanup(func() {
		cancel()
		server.Stop()
		running.Wait()
		_ = conn.Close()
	})
	return ended
}

func startLazyAgent(t *testing.T, f follower, address string, edits ...func(*xdstest.Options)) *lazyAgent {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	a := &lazyAgent{follower: f, link: harness.StartRelay(t, address)}
	a.ended = startCache(t, a.link.Address, listener, "/replay.sock")
	f.node.Lazy = false // Envoy does not know
	options := f.options(listener.Addr().String())
	for _, edit := range edits {
		edit(&options)
	}
	a.envoy = xdstest.Connect(t, options)
	return a
}

// callable returns the names that an Envoy may come to ask for.
func (a *lazyAgent) callable(m *mesh.Mesh) (names []string) {
	sent := a.snapshot(m)
	for name := range sent.Get(lazy.ClusterType).All() {
		names = append(names, name)
	}
	for name := range sent.Get(xds.ListenerType).All() {
		names = append(names, replay+name)
	}
	return names
}

// stir now and then makes a first call, or breaks one of the agent's connections.
func (a *lazyAgent) stir(random *rand.Rand, m *mesh.Mesh) {
	switch random.IntN(30) {
	case 0:
		a.link.Cut()
		a.link.Restore()
	case 1, 2, 3, 4, 5:
		a.envoy.Subscribe(xds.ClusterType, pick(random, a.callable(m)))
	case 6:
		a.envoy.Reconnect("")
	}
}

// awaitColdStart waits until what Envoy has loaded is as a cold start has it, and the rest is there when called.
func (a *lazyAgent) awaitColdStart(t *testing.T, cold *mesh.Mesh) {
	t.Helper()
	whole := xdstest.ConfigOf(lazy.Whole(a.snapshot(cold)))
	a.envoy.Await(t, "its share of a cold start", func(held xdstest.Config) error { return checkShare(held, whole, false) })
	a.envoy.Subscribe(xds.ClusterType, a.callable(cold)...)
	a.envoy.Await(t, "all of a cold start", func(held xdstest.Config) error { return checkShare(held, whole, true) })
}

func checkShare(held, whole xdstest.Config, everything bool) error {
	holders := map[string][]string{} // by the listener whose connections they hold
	for typeURL, resources := range held {
		for name, r := range resources {
			want, exists := whole[typeURL][name]
			switch replays := strings.HasPrefix(name, replay); {
			case name == lazy.ReplayStats, replays && typeURL == xds.ClusterType:
			case !exists:
				return fmt.Errorf("it should not have %s", name)
			case typeURL == xds.ListenerType:
				got := decoded[listenerv3.Listener](r.Body())
				got.FilterChains = slices.DeleteFunc(got.GetFilterChains(), func(chain *listenerv3.FilterChain) bool {
					var tcp tcpproxyv3.TcpProxy
					_ = chain.GetFilters()[0].GetTypedConfig().UnmarshalTo(&tcp) // any other filter holds nothing
					listener, holds := strings.CutPrefix(tcp.GetCluster(), replay)
					holders[listener] = append(holders[listener], name)
					return holds
				})
				if !proto.Equal(got, decoded[listenerv3.Listener](want.Body())) {
					return fmt.Errorf("it has other content for the listener %s", name)
				}
			case r.Body() != want.Body():
				return fmt.Errorf("it has other content for %s", name)
			}
		}
	}
	for name := range whole[xds.ListenerType] {
		wildcard, port := "0.0.0.0", name[strings.LastIndexByte(name, '_')+1:]
		switch {
		case held.Has(xds.ListenerType, name):
		case everything || !slices.Contains(holders[name], "virtualOutbound"):
			return fmt.Errorf("it lacks the listener %s", name)
		case held.Has(xds.ListenerType, wildcard+"_"+port) && !slices.Contains(holders[name], wildcard+"_"+port):
			return fmt.Errorf("a wildcard listener takes the connections of %s", name)
		}
	}
	for name := range whole[xds.ClusterType] {
		if !held.Has(xds.ClusterType, name) && (everything || !strings.HasPrefix(name, "outbound|")) {
			return fmt.Errorf("it lacks the cluster %s", name)
		}
	}
	return nil
}

func decoded[M any, P interface {
	*M
	proto.Message
}, B string | []byte](body B) P {
	message := P(new(M))
	if err := proto.Unmarshal([]byte(body), message); err != nil {
		panic(err)
	}
	return message
}

// requireLazyAsEager checks that a lazy sidecar's config is any other's, but for asking for the clusters that exist.
func requireLazyAsEager(t *testing.T, step int, m *mesh.Mesh) {
	t.Helper()
	for _, f := range followers {
		if !f.node.Lazy {
			continue
		}
		whole := lazy.Whole(f.snapshot(m))
		f.node.Lazy = false
		got, err := withoutLoading(whole)
		want, _ := withoutLoading(f.snapshot(m))
		if err = cmp.Or(err, got.Diff(want)); err != nil {
			t.Fatalf("after step %d, the lazy %s: %v", step, f.node.ID(), err)
		}
	}
}

// withoutLoading also sorts the virtual hosts. Its error names the clusters that Envoy would wait for in vain.
func withoutLoading(s xds.Snapshot) (_ xdstest.Config, err error) {
	check := func(cluster string, loads bool) {
		if _, exists := s.Get(xds.ClusterType).Get(cluster); cluster != "" && loads && !exists {
			err = errors.Join(err, fmt.Errorf("it would wait for %s", cluster))
		}
	}
	strip := func(cluster string, filters map[string]*anypb.Any) {
		_, exists := s.Get(xds.ClusterType).Get(cluster)
		if check(cluster, filters[route.OnDemandFilter] == nil); !exists {
			delete(filters, route.OnDemandFilter)
		}
	}
	put := func(name string, m proto.Message) {
		r, _ := xds.Encode(name, m) // it has just been decoded
		s = s.With(r.TypeURL(), s.Get(r.TypeURL()).With(r))
	}
	for name, r := range s.Get(xds.RouteType).All() {
		config := decoded[routev3.RouteConfiguration](r.Bytes())
		slices.SortFunc(config.GetVirtualHosts(), func(a, b *routev3.VirtualHost) int { return slices.Compare(a.GetDomains(), b.GetDomains()) })
		for _, host := range config.GetVirtualHosts() {
			for _, rule := range host.GetRoutes() {
				strip(rule.GetRoute().GetCluster(), rule.GetTypedPerFilterConfig())
				for _, share := range rule.GetRoute().GetWeightedClusters().GetClusters() {
					strip(share.GetName(), share.GetTypedPerFilterConfig())
				}
			}
		}
		put(name, config)
	}
	for name, r := range s.Get(xds.ListenerType).All() {
		l := decoded[listenerv3.Listener](r.Bytes())
		for _, chain := range append(l.GetFilterChains(), l.GetDefaultFilterChain()) {
			for _, filter := range chain.GetFilters() {
				manager, tcp := new(hcmv3.HttpConnectionManager), new(tcpproxyv3.TcpProxy)
				if filter.GetTypedConfig().UnmarshalTo(manager) == nil {
					manager.HttpFilters = slices.DeleteFunc(manager.GetHttpFilters(), func(f *hcmv3.HttpFilter) bool { return f.GetName() == route.OnDemandFilter })
					filter.ConfigType = &listenerv3.Filter_TypedConfig{TypedConfig: typed.Any(manager)}
				} else if filter.GetTypedConfig().UnmarshalTo(tcp) == nil {
					check(tcp.GetCluster(), tcp.GetOnDemand() != nil)
					for _, share := range tcp.GetWeightedClusters().GetClusters() {
						check(share.GetName(), tcp.GetOnDemand() != nil)
					}
					tcp.OnDemand = nil
					filter.ConfigType = &listenerv3.Filter_TypedConfig{TypedConfig: typed.Any(tcp)}
				}
			}
		}
		put(name, l)
	}
	return xdstest.ConfigOf(s), err
}
