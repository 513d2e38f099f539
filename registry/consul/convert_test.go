package consul

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/consul/api"

	"github.com/fairway-mesh/fairway/registry"
)

// entry returns an instance, with metadata written as "key=value".
func entry(address string, port int, meta ...string) *api.ServiceEntry {
	service := &api.AgentService{ID: "id", Address: address, Port: port, Meta: map[string]string{}}
	for _, pair := range meta {
		key, value, _ := strings.Cut(pair, "=")
		service.Meta[key] = value
	}
	return &api.ServiceEntry{Node: &api.Node{Node: "n", Address: "192.0.2.99"}, Service: service}
}

func checked(e *api.ServiceEntry, weights api.AgentWeights, statuses ...string) *api.ServiceEntry {
	e.Service.Weights = weights
	for _, status := range statuses {
		e.Checks = append(e.Checks, &api.HealthCheck{Status: status})
	}
	return e
}

func describe(value registry.Value, problems []registry.Problem) (lines []string) {
	if service, ok := value.(*registry.Service); ok {
		if service.Resolution == registry.ResolveDNS {
			lines = append(lines, "by DNS")
		}
		for _, port := range service.Ports {
			lines = append(lines, "port "+port.Name)
		}
		for _, e := range service.Endpoints {
			lines = append(lines, fmt.Sprintf("%s %v healthy=%t weight=%d", e.Address, e.Ports, e.Health == registry.Healthy, e.Weight))
		}
	}
	for _, problem := range problems {
		lines = append(lines, fmt.Sprintf("%s: %s: %s", problem.Field, problem.Value, problem.Reason))
	}
	return lines
}

func TestConvertService(t *testing.T) {
	proxy := entry("192.0.2.1", 21000)
	proxy.Service.Kind = api.ServiceKindConnectProxy
	for name, c := range map[string]struct {
		entries []*api.ServiceEntry
		want    []string
	}{
		"an empty address is the node's, and the protocol TCP": {
			[]*api.ServiceEntry{entry("", 5432)},
			[]string{"port tcp-5432", "192.0.2.99 [] healthy=true weight=1"},
		},
		"each port reaches every instance": {
			[]*api.ServiceEntry{entry("192.0.2.2", 81, "protocol=GRPC"), entry("[2001:DB8::1]", 80)},
			[]string{"port grpc-80", "port grpc-81", "192.0.2.2 [{grpc-80 81}] healthy=true weight=1", "2001:db8::1 [{grpc-81 80}] healthy=true weight=1"},
		},
		"a stated port stands for the instances' own": {
			[]*api.ServiceEntry{entry("192.0.2.1", 20001, "service-port=80"), entry("192.0.2.1", 20002)},
			[]string{"port tcp-80", "192.0.2.1 [{tcp-80 20001}] healthy=true weight=1", "192.0.2.1 [{tcp-80 20002}] healthy=true weight=1"},
		},
		"a name is left to the proxy to resolve": {
			[]*api.ServiceEntry{entry("DB.example.com.", 443, "protocol=https")},
			[]string{"by DNS", "port tls-443", "db.example.com [] healthy=true weight=1"},
		},
		"health and weights": {
			[]*api.ServiceEntry{
				checked(entry("192.0.2.1", 80), api.AgentWeights{Passing: 9, Warning: 2}, "passing", "passing"),
				checked(entry("192.0.2.2", 80), api.AgentWeights{Passing: 9, Warning: 2}, "passing", "warning"),
				checked(entry("192.0.2.3", 80), api.AgentWeights{Passing: 9}, "warning"),
				checked(entry("192.0.2.4", 80), api.AgentWeights{Passing: 9, Warning: 2}, "warning", "critical"),
			},
			[]string{
				"port tcp-80", "192.0.2.1 [] healthy=true weight=9", "192.0.2.2 [] healthy=true weight=2",
				"192.0.2.3 [] healthy=false weight=9", "192.0.2.4 [] healthy=false weight=9",
			},
		},
		"of two registrations of one place the healthy one counts": {
			[]*api.ServiceEntry{checked(entry("192.0.2.1", 80), api.AgentWeights{}, "critical"), entry("192.0.2.1", 80)},
			[]string{"port tcp-80", "192.0.2.1 [] healthy=true weight=1"},
		},
		"protocols that disagree": {
			[]*api.ServiceEntry{entry("192.0.2.1", 80, "protocol=http"), entry("192.0.2.1", 80, "protocol=grpc")},
			[]string{"port tcp-80", "192.0.2.1 [] healthy=true weight=1", "Meta.protocol: HTTP, GRPC: the instances disagree, so the service is served as TCP"},
		},
		"a bad instance harms no other": {
			[]*api.ServiceEntry{entry("192.0.2.1:80", 80), entry("0.0.0.0", 80), entry("10.0.0.256", 80), entry("192.0.2.2", 0), entry("192.0.2.3", 80, "service-port=x", "protocol=htp")},
			[]string{
				"port tcp-80", "192.0.2.3 [] healthy=true weight=1",
				"instances[n/id].Address: 192.0.2.1:80: not an address to connect to, so the instance is left out",
				"instances[n/id].Address: 0.0.0.0: not an address to connect to, so the instance is left out",
				"instances[n/id].Address: 10.0.0.256: not an address to connect to, so the instance is left out",
				"instances[n/id].Port: 0: not a port number, so the instance is left out",
				"instances[n/id].Meta.service-port: x: not a port number, so it is ignored",
				"instances[n/id].Meta.protocol: htp: not a protocol, so it is ignored",
			},
		},
		"UDP":                       {entries: []*api.ServiceEntry{entry("192.0.2.1", 53, "protocol=udp")}},
		"a sidecar of Consul's own": {entries: []*api.ServiceEntry{proxy}},
	} {
		if diff := cmp.Diff(c.want, describe(convertService("a", "a.service.consul", c.entries))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestPortsPastTheLimitAreReported(t *testing.T) {
	var entries []*api.ServiceEntry
	for i := range maxNumbers + 1 {
		entries = append(entries, entry("192.0.2.1", 20000+i))
	}
	value, problems := convertService("a", "a.service.consul", entries)
	if service := value.(*registry.Service); len(service.Ports) != maxNumbers || len(service.Endpoints) != maxNumbers+1 {
		t.Errorf("got %d ports and %d endpoints", len(service.Ports), len(service.Endpoints))
	}
	if len(problems) != 1 || !strings.Contains(problems[0].String(), "limit of 8") {
		t.Errorf("problems = %v", problems)
	}
}

func TestTagsAndMetadataBecomeLabels(t *testing.T) {
	e := entry("192.0.2.1", 80, "version=v2", "note=not a label")
	e.Service.Tags = []string{"primary", "version=v1", "tier|gold", "example.com/team=shop", "traefik.rule=Host(`a`)", ""}
	e.Node.Locality = &api.Locality{Region: "eu", Zone: "eu-1"}
	in, _ := convertInstance(e, nil)
	if diff := cmp.Diff(registry.Labels{"primary": "true", "version": "v2", "tier": "gold", "example.com/team": "shop"}, in.Labels); diff != "" {
		t.Errorf("labels (-want +got):\n%s", diff)
	}
	if got := in.Locality.String(); got != "eu/eu-1" {
		t.Errorf("locality = %s, want the node's", got)
	}
	e.Service.Meta["istio-locality"] = "us.us-2.rack"
	if in, _ = convertInstance(e, nil); in.Locality.String() != "us/us-2/rack" {
		t.Errorf("locality = %s, want that of the label", in.Locality)
	}
}
