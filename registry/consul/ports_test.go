package consul

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/registry"
)

// multiPortAnswer stands in for Consul 1.22's list of a service's instances.
const multiPortAnswer = `[
{"Node": {"Node": "a", "Address": "192.0.2.1"}, "Service": {"ID": "1", "Port": 8080,
  "Meta": {"protocol": "http", "protocol-rpc": "grpc", "service-port-rpc": "9090"},
  "Ports": [{"Name": "web", "Port": 8080, "Default": true}, {"Name": "rpc", "Port": 31001}, {"Name": "admin", "Port": 9901}]}},
{"Node": {"Node": "b", "Address": "192.0.2.2"}, "Service": {"ID": "2", "Port": 0,
  "Ports": [{"Name": "rpc", "Port": 31002}, {"Name": "web", "Port": 8080, "Default": true}, {"Name": "twin", "Port": 8080}, {"Name": "bad", "Port": 70000}]}},
{"Node": {"Node": "c", "Address": "192.0.2.3"}, "Service": {"ID": "3", "Port": 8080}}
]`

func TestEachPortOfAMultiPortServiceReachesTheInstancesThatHaveIt(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Consul-LastContact", "0")
		_, _ = io.WriteString(w, multiPortAnswer)
	}))
	defer agent.Close()
	c, err := newClient(Options{Address: agent.URL})
	if err != nil {
		t.Fatal(err)
	}
	entries, err := c.instances(t.Context(), "cart")
	if err != nil {
		t.Fatal(err)
	}
	value, problems := convertService("cart", "cart.service.consul", entries)
	if diff := cmp.Diff([]registry.Port{
		{Name: "http-8080", Number: 8080, Protocol: registry.ProtocolHTTP},
		{Name: "tcp-9901", Number: 9901, Protocol: registry.ProtocolTCP, TargetName: "tcp-9901"},
		{Name: "grpc-9090", Number: 9090, Protocol: registry.ProtocolGRPC, TargetName: "grpc-9090"},
	}, value.(*registry.Service).Ports); diff != "" {
		t.Errorf("ports (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]string{
		"port http-8080", "port tcp-9901", "port grpc-9090",
		"192.0.2.1 [{tcp-9901 9901} {grpc-9090 31001}] healthy=true weight=1",
		"192.0.2.2 [{grpc-9090 31002}] healthy=true weight=1",
		"192.0.2.3 [] healthy=true weight=1",
		"instances[b/2].Ports.bad: 70000: not a port number, so the port is left out",
		"Ports.twin: 8080: another port of the service has this number, so calls to it go there",
	}, describe(value, problems)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
