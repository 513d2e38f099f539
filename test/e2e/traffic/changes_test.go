package traffic

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// serverStat returns one of the server's counters.
func (p *pair) serverStat(t *testing.T, name string) float64 {
	t.Helper()
	stats, err := p.server.Get("http://127.0.0.1:15000/stats/prometheus?filter=listener_manager")
	harness.Must(t, err)
	return harness.SumMetric(stats, "envoy_listener_manager_"+name)
}

// Envoy closes a connection only at the end of its drain time, so the test asks what it has been
// given: the same listener but for its chains, and among those still the connection's own.
func (p *pair) testChanges(t *testing.T) {
	p.apply(t)
	conn := connect(t, p.client, p.clusterIP, tcpPort)
	exchange(t, conn)
	before := p.inboundChains(t)

	self := member("server", p.server, "")
	var objects []object
	for _, step := range []struct {
		name    string
		objects []object
	}{
		{"an HTTP port", serviceOf("metrics", "clusterIP: 10.97.0.1", "ports: [{name: http, port: 9187}]", self)},
		{"a TCP port", serviceOf("admin", "clusterIP: 10.97.0.2", "ports: [{name: tcp, port: 9188}]", self)},
		{"a Service that ranks first on the same ports", []object{{kind: "Service", name: "a-cart", spec: fmt.Sprintf(
			"{clusterIP: 10.97.0.3, selector: {app: server}, ports: [{name: tcp, port: 1, targetPort: %d}, {name: http, port: 2, targetPort: %d}]}", tcpPort, httpPort,
		)}}},
		{"a denial on another port", []object{policy("{action: DENY, rules: [" + asking(`ports: ["9188"]`) + "]}")}},
		{"STRICT", []object{peerAuthentication("STRICT")}},
	} {
		modified, inPlace := p.serverStat(t, "listener_modified"), p.serverStat(t, "listener_in_place_updated")
		objects = append(objects, step.objects...)
		p.apply(t, objects...)
		if whole := p.serverStat(t, "listener_modified") - modified - (p.serverStat(t, "listener_in_place_updated") - inPlace); whole != 0 {
			t.Errorf("%s replaced %v listeners whole", step.name, whole)
		}
		after := p.inboundChains(t)
		for _, port := range []int{tcpPort, httpPort} {
			if !slices.Contains(after[port], before[port][0]) {
				t.Errorf("%s replaced the chain for sidecars on port %d", step.name, port)
			}
		}
		exchange(t, conn)
	}
}

func (p *pair) testDeprecations(t *testing.T) {
	p.apply(t, virtualService("{hosts: [cart], http: [{timeout: 1h, route: [{destination: {host: cart}}]}]}"))
	p.clientAgent.Await(t, "Envoy to count a deprecated field", func() error {
		stats, err := p.client.Get("http://127.0.0.1:15000/stats/prometheus?filter=deprecated_feature_use")
		if err == nil && harness.SumMetric(stats, "envoy_runtime_deprecated_feature_use") == 0 {
			err = errors.New("it has seen none")
		}
		return err
	})
	equal(t, "warnings of a deprecated field", strings.Count(p.clientAgent.Log(), "Deprecated field"), 0)
}

// chainsOf returns the filter chains that an Envoy has on a listener.
func chainsOf(t *testing.T, admin func(path string) (string, error), listener string) []json.RawMessage {
	t.Helper()
	page, err := admin("/config_dump?resource=dynamic_listeners&name_regex=" + listener)
	harness.Must(t, err)
	var dump struct {
		Configs []struct {
			Active struct {
				Listener struct {
					Chains  []json.RawMessage `json:"filter_chains"`
					Default json.RawMessage   `json:"default_filter_chain"`
				} `json:"listener"`
			} `json:"active_state"`
		} `json:"configs"`
	}
	harness.Must(t, json.Unmarshal([]byte(page), &dump))
	if len(dump.Configs) != 1 {
		t.Fatalf("%d listeners are named %s", len(dump.Configs), listener)
	}
	held := dump.Configs[0].Active.Listener
	if held.Default != nil {
		return append(held.Chains, held.Default)
	}
	return held.Chains
}

// inboundChains returns the server's filter chains by port. The first is the one for sidecars.
func (p *pair) inboundChains(t *testing.T) map[int][]string {
	t.Helper()
	admin := func(path string) (string, error) { return p.server.Get("http://127.0.0.1:15000" + path) }
	byPort := map[int][]string{}
	for _, text := range chainsOf(t, admin, "virtualInbound") {
		var chain struct {
			Match struct {
				Port int `json:"destination_port"`
			} `json:"filter_chain_match"`
		}
		harness.Must(t, json.Unmarshal(text, &chain))
		byPort[chain.Match.Port] = append(byPort[chain.Match.Port], string(text))
	}
	return byPort
}

func exchange(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := echo.Exchange(conn, "hello")
	harness.Must(t, err)
}

func TestAWorkloadSetsItsOwnIdleTimeout(t *testing.T) {
	s := serve(t, sidecarRule(`{egress: [{hosts: ["./*"]}]}`))
	t.Setenv("ISTIO_META_IDLE_TIMEOUT", "1s")
	t.Setenv("ISTIO_META_HTTP10", "1")
	pod := s.startSidecar(t, s.namespace).Pod
	harness.StartBackend(t, harness.BackendOptions{Name: "own", Protocol: echo.TCP, Address: harness.HostPort(pod.IP, tcpPort), Pod: pod})
	inbound, outbound, web := connect(t, nil, pod.IP, tcpPort), connect(t, pod, s.clusterIP, tcpPort), connect(t, pod, s.clusterIP, httpPort)
	exchange(t, inbound)
	exchange(t, outbound)
	equal(t, "a request", send(t, web, "GET / HTTP/1.1\r\nHost: echo"), http.StatusOK)
	for _, conn := range []net.Conn{inbound, outbound, web} {
		_, err := io.ReadAll(conn) // by Envoy's own limit this would take an hour
		harness.Must(t, err)
	}
	equal(t, "HTTP/1.0", send(t, connect(t, pod, s.clusterIP, httpPort), "GET / HTTP/1.0\r\nHost: echo"), http.StatusOK)
}

// Nobody can wait for Envoy's own hour to pass, so this asks Envoy what limits it holds.
func TestAWorkloadLiftsItsIdleTimeout(t *testing.T) {
	s := serve(t, sidecarRule(`{egress: [{hosts: ["./*"]}]}`))
	t.Setenv("ISTIO_META_IDLE_TIMEOUT", "0s")
	envoy := s.startSidecar(t, s.namespace)
	exchange(t, connect(t, envoy.Pod, s.clusterIP, tcpPort)) // a lazy one has the listener only then
	for _, name := range []string{"virtualInbound", fmt.Sprint(s.clusterIP, "_", tcpPort)} {
		var limits []string
		for _, text := range chainsOf(t, envoy.Get, name) {
			var chain struct {
				Filters []struct {
					Config struct {
						Cluster     string `json:"cluster"`
						IdleTimeout string `json:"idle_timeout"`
					} `json:"typed_config"`
				} `json:"filters"`
			}
			harness.Must(t, json.Unmarshal(text, &chain))
			for _, filter := range chain.Filters {
				if cluster := filter.Config.Cluster; cluster != "" && cluster != "BlackHoleCluster" {
					limits = append(limits, filter.Config.IdleTimeout)
				}
			}
		}
		equal(t, "the limits of the TCP proxies of "+name, strings.Join(slices.Compact(limits), ","), "0s")
	}
}
