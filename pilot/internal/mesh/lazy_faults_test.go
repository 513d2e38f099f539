package mesh_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	redirected "github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
	"github.com/fairway-mesh/fairway/internal/xdsrelay"
	"github.com/fairway-mesh/fairway/pilot/internal/bootstrap"
	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/xds"
)

// fixedForRelays serves what no mesh would derive.
type fixedForRelays struct{ snapshot xds.Snapshot }

func (p fixedForRelays) Attach(ctx context.Context, s *xds.Stream) (detach func(), err error) {
	s.Await(lazy.LoadedType)
	err = xdsrelay.HooksFrom(ctx).Relay()
	s.Publish(p.snapshot)
	return nil, err
}

func TestNoCallWaitsForWhatEnvoyCannotHave(t *testing.T) {
	const goneCluster = "outbound|80||gone.a.svc.cluster.local"
	pod, db := harness.NewPod(t), harness.NewIP(t)
	harness.StartBackend(t, harness.BackendOptions{Name: "db", Protocol: echo.TCP, Address: harness.HostPort(db, 5432)})
	m := meshOf(t, serviceOn("cart", httpOn80, 0), serviceOn("gone", httpOn80, 1), object("Service", "a/db", fmt.Sprintf("clusterIP: %s, ports: [%s]", db, tcpOn5432)))
	f := lazySidecar
	f.node.NoSDS = true
	sent, dbListener := f.snapshot(m), fmt.Sprint(db, "_5432")
	good, _ := lazy.Whole(sent).Get(xds.ListenerType).Get(dbListener)
	bad := decoded[listenerv3.Listener](good.Bytes())
	bad.FilterChains, bad.DefaultFilterChain = nil, nil
	sent = sent.With(xds.ListenerType, sent.Get(xds.ListenerType).With(lazy.Pack(bad))).
		With(lazy.ClusterType, sent.Get(lazy.ClusterType).Without(goneCluster).
			With(resources.Encode(cartCluster, &clusterv3.Cluster{Name: cartCluster, LbPolicy: clusterv3.Cluster_CLUSTER_PROVIDED})))
	address, server := serveProvider(t, fixedForRelays{sent})

	dir, listener := harness.SocketDir(t), pod.Listen(t, "127.0.0.1:0")
	harness.Must(t, os.Chown(dir, capture.ProxyUID, capture.ProxyGID))
	startCache(t, address, listener, filepath.Join(dir, "replay"))
	cache, err := bootstrap.ParseServer(listener.Addr().String())
	harness.Must(t, err)
	f.node.Lazy = false
	config, err := bootstrap.Envoy{Node: f.node, XDS: cache}.JSON()
	harness.Must(t, err)
	redirected.Redirect(t, pod)
	envoy := harness.StartEnvoy(t, harness.EnvoyOptions{Bootstrap: string(config), Pod: pod, UID: capture.ProxyUID, AllowRejections: true})

	// A request that has waited in vain gets a 503 too, but with no body. So may the one that causes the
	// rejection, which Envoy ends by itself.
	for i, host := range []string{"cart", "cart", "gone"} {
		_, err := echo.Call(echo.Request{Address: "10.96.1.1:80", Host: host, Dial: pod.DialContext}.Do).Once(t.Context())
		if got, ok := errors.AsType[*echo.StatusError](err); !ok || got.Code != http.StatusServiceUnavailable || i > 0 && got.Body != "no healthy upstream" {
			t.Errorf("a request to %s: %v", host, err)
		}
	}
	for range 2 {
		got, err := echo.Call(echo.Request{Protocol: echo.TCP, Address: harness.HostPort(db, 5432), Dial: pod.DialContext}.Do).Once(t.Context())
		if err != nil || got.Name != "db" {
			t.Errorf("a connection whose listener is rejected is not passed through: %v", err)
		}
	}
	envoy.Await(t, "the control plane to know of both rejections", func() error {
		var names []string
		for _, status := range server.Streams()[0].Types {
			if status.Rejection != nil {
				names = append(names, status.Rejection.Names...)
			}
		}
		if !slices.Equal(names, []string{cartCluster, dbListener}) {
			return fmt.Errorf("it knows of %q", names)
		}
		return nil
	})
}
