package bootstrap

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

var node = proxy.Node{Name: "web", Namespace: "shop", Domain: "cluster.local", IPs: []netip.Addr{netip.MustParseAddr("10.0.0.1")}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEnvoyBootstrap(t *testing.T) {
	for _, c := range []struct {
		envoy     Envoy
		discovery clusterv3.Cluster_DiscoveryType
		clusters  int
	}{
		{Envoy{XDS: Server{Host: "::1", Port: 15010}}, clusterv3.Cluster_STATIC, 1},
		{Envoy{XDS: Server{Host: "fairway", Port: 15010}}, clusterv3.Cluster_STRICT_DNS, 1},
		{Envoy{XDS: Server{Socket: "/xds"}, SDSSocket: "/sds"}, clusterv3.Cluster_STATIC, 2},
	} {
		c.envoy.Node = node
		text, err := c.envoy.JSON()
		must(t, err)
		var config bootstrapv3.Bootstrap
		must(t, protojson.Unmarshal(text, &config))
		must(t, config.ValidateAll())
		stated, err := proxy.Parse(config.GetNode())
		must(t, err)
		clusters := config.GetStaticResources().GetClusters()
		if len(clusters) != c.clusters || clusters[0].GetType() != c.discovery || stated.NoSDS != (c.clusters == 1) {
			t.Errorf("%+v gave\n%s", c.envoy, text)
		}
	}
}

func TestRuntimeFlagsAreIstios(t *testing.T) {
	config, err := Envoy{Node: node}.message()
	must(t, err)
	flags := config.GetLayeredRuntime().GetLayers()[0].GetStaticLayer().GetFields()
	for name, want := range map[string]bool{
		"http_reject_path_with_fragment": false, "coalesce_lb_rebuilds_on_batch_update": false, "fixed_heap_use_allocated": true,
	} {
		if got := flags["envoy.reloadable_features."+name]; got == nil || got.GetBoolValue() != want {
			t.Errorf("%s is %v, want %t", name, got, want)
		}
	}
}

func TestAdminInterfaceStaysOnLoopback(t *testing.T) {
	_, err := Envoy{Node: node, Admin: netip.MustParseAddrPort("0.0.0.0:15000")}.JSON()
	if err == nil || !strings.Contains(err.Error(), "loopback") {
		t.Errorf("got %v", err)
	}
}

func TestGRPCBootstrap(t *testing.T) {
	for dir, wantKey := range map[string]string{"": "", "/certs": "/certs/key.pem"} {
		text, err := GRPC{Node: node, XDS: Server{Socket: "/xds"}, CertDir: dir}.JSON()
		must(t, err)
		var document grpcDocument
		must(t, json.Unmarshal(text, &document))
		var wire corev3.Node
		must(t, protojson.Unmarshal(document.Node, &wire))
		stated, err := proxy.Parse(&wire)
		must(t, err)
		if stated.Kind != proxy.Proxyless || document.Servers[0].URI != "unix:///xds" || document.Providers["default"].Files.Key != wantKey {
			t.Errorf("%q gave\n%s", dir, text)
		}
	}
}

func TestBadServersAreRefused(t *testing.T) {
	for _, address := range []string{"", "fairway", ":15010", "fairway:0", "fairway:65536", "unix://relative"} {
		if server, err := ParseServer(address); err == nil {
			t.Errorf("%q passed as %+v", address, server)
		}
	}
}

func FuzzServerSurvivesPrinting(f *testing.F) {
	for _, address := range []string{"fairway:15010", "[::1]:1", "unix:///run/xds"} {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		if server, err := ParseServer(address); err == nil {
			if again, err := ParseServer(server.String()); err != nil || again != server {
				t.Errorf("%+v came back as %+v, %v", server, again, err)
			}
		}
	})
}
