package serviceentry

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert/converttest"
)

func fromYAML(kind kinds.Kind) func(*testing.T, string) (registry.Value, []registry.Problem) {
	return func(t *testing.T, text string) (registry.Value, []registry.Problem) {
		data, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		object, err := kind.Decode(data)
		if err != nil {
			t.Fatal(err)
		}
		object.Meta.Namespace = "shop"
		return kind.Convert(object)
	}
}

var entryFromYAML, workloadFromYAML = fromYAML(Kinds()[0]), fromYAML(Kinds()[1])

// external completes the value of an entry outside the mesh, for a.test unless it has other hosts.
func external(s registry.Service) *registry.Service {
	s.Class, s.External = registry.ClassEntry, true
	if s.Hostnames == nil {
		s.Hostnames = []string{"a.test"}
	}
	return &s
}

func TestServiceEntry(t *testing.T) {
	converttest.Run(t, entryFromYAML, []converttest.Case{{
		Name: "defaults",
		YAML: "spec: {hosts: [B.test., '*.a.test', b.test], ports: [{name: http, number: 80}]}",
		Want: external(registry.Service{
			Hostnames: []string{"*.a.test", "b.test"}, Resolution: registry.ResolveNone,
			Ports: []registry.Port{{Name: "http", Number: 80}}, // the name says nothing of the protocol
		}),
	}, {
		Name: "static endpoints",
		YAML: `spec:
  hosts: [a.test]
  resolution: STATIC
  addresses: [240.0.0.1, 10.1.2.3/16, 240.0.0.1/32, 'FD00::1']
  ports: [{name: web, number: 80, protocol: http, targetPort: 8080}]
  endpoints:
  - {address: 10.0.0.1, ports: {web: 9090}, weight: 3, locality: eu/a, network: net1}
  - {address: 10.0.0.2, serviceAccount: web}
  - {address: 10.0.0.3, serviceAccount: web, labels: {security.istio.io/tlsMode: disabled}}
  - {address: 'unix:///run/a.sock'}`,
		Want: external(registry.Service{
			Addresses: converttest.Prefixes("240.0.0.1/32", "10.1.0.0/16", "fd00::1/128"),
			Ports:     []registry.Port{{Name: "web", Number: 80, Protocol: registry.ProtocolHTTP, Target: 8080}},
			Endpoints: []registry.Endpoint{
				{
					Address: "10.0.0.1", Ports: []registry.NamedPort{{Name: "web", Number: 9090}}, Weight: 3,
					Locality: registry.Locality{Region: "eu", Zone: "a"}, Network: "net1",
				},
				{Address: "10.0.0.2", ServiceAccount: "web", Labels: registry.Labels{capture.TLSModeLabel: "istio"}},
				{Address: "10.0.0.3", ServiceAccount: "web", Labels: registry.Labels{capture.TLSModeLabel: "disabled"}},
				{Address: "unix:///run/a.sock"},
			},
		}),
	}, {
		Name: "DNS with a wildcard host and an endpoint",
		YAML: "spec: {hosts: ['*.a.test'], resolution: DNS, endpoints: [{address: Proxy.test.}]}",
		Want: external(registry.Service{
			Hostnames: []string{"*.a.test"}, Resolution: registry.ResolveDNS, Endpoints: []registry.Endpoint{{Address: "proxy.test."}},
		}),
	}, {
		Name: "DNS round robin",
		YAML: "spec: {hosts: [a.test], resolution: DNS_ROUND_ROBIN}",
		Want: external(registry.Service{Resolution: registry.ResolveDNSRoundRobin}),
	}, {
		Name: "inside the mesh, with a selector",
		YAML: `spec: {hosts: [a.test], location: MESH_INTERNAL, resolution: STATIC, exportTo: [other, .],
		              workloadSelector: {labels: {app: a}}, subjectAltNames: [b, a]}`,
		Want: &registry.Service{
			Class: registry.ClassEntry, Hostnames: []string{"a.test"}, ExportTo: registry.ExportTo{".", "other"},
			Selector: registry.Labels{"app": "a"}, SubjectAltNames: []string{"a", "b"},
		},
	}, {
		Name:     "a selector with no labels picks nothing",
		YAML:     "spec: {hosts: [a.test], resolution: STATIC, workloadSelector: {}}",
		Want:     external(registry.Service{}),
		Problems: []string{"warning spec.workloadSelector"},
	}, {
		Name: "what is not implemented is reported, and the rest served",
		YAML: `spec: {hosts: [a.test], resolution: STATIC, colour: red, ports: [{name: dns, number: 53, protocol: UDP}], endpoints: [{network: far}]}`,
		Want: external(registry.Service{}),
		Problems: []string{
			"unsupported spec.colour", "unsupported spec.ports[0].protocol", "unsupported spec.endpoints[0].address",
		},
	}, {
		Name:     "a canary waypoint and plaintext on port 443 are reported",
		YAML:     "{metadata: {labels: {istio.io/use-waypoint-canary: edge}}, spec: {hosts: [a.test], resolution: STATIC, ports: [{name: a, number: 443, protocol: HTTP}]}}",
		Want:     external(registry.Service{Ports: []registry.Port{{Name: "a", Number: 443, Protocol: registry.ProtocolHTTP}}}),
		Problems: []string{"unsupported metadata.labels.istio.io/use-waypoint-canary", "warning spec.ports[0]"},
	}, {
		Name:     "dynamic DNS",
		YAML:     "spec: {hosts: ['*.a.test'], resolution: DYNAMIC_DNS}",
		Problems: []string{"unsupported spec.resolution"},
	}})
}

func TestAutomaticAddresses(t *testing.T) {
	const status = "\nstatus: {addresses: [{host: a.test, value: 240.240.0.1}, {host: gone.test, value: 240.240.0.2}, {host: a.test, value: x}]}"
	converttest.Run(t, entryFromYAML, []converttest.Case{{
		Name: "are read for the entry's own hosts",
		YAML: "spec: {hosts: [a.test], resolution: STATIC}" + status,
		Want: external(registry.Service{Allocated: []registry.Allocation{{Hostname: "a.test", Address: netip.MustParseAddr("240.240.0.1")}}}),
	}, {
		Name: "yield to declared ones",
		YAML: "spec: {hosts: [a.test], resolution: STATIC, addresses: [10.0.0.1]}" + status,
		Want: external(registry.Service{Addresses: converttest.Prefixes("10.0.0.1/32")}),
	}, {
		Name: "need a resolution",
		YAML: "spec: {hosts: [a.test]}" + status,
		Want: external(registry.Service{Resolution: registry.ResolveNone}),
	}, {
		Name: "can be turned off",
		YAML: "metadata: {labels: {networking.istio.io/enable-autoallocate-ip: 'false'}}\nspec: {hosts: [a.test], resolution: STATIC}" + status,
		Want: external(registry.Service{}),
	}})
}

func TestInvalidServiceEntry(t *testing.T) {
	const (
		host   = "hosts: [a.test], "
		static = host + "resolution: STATIC, "
		port   = "ports: [{name: a, number: 1}], "
	)
	var cases []converttest.Case
	for _, c := range [][2]string{
		{"hosts: []", "hosts"},
		{"hosts: ['*']", "hosts[0]"},
		{"hosts: [10.0.0.1]", "hosts[0]"},
		{"hosts: ['a.test:80']", "hosts[0]"},
		{"hosts: ['a.*.test']", "hosts[0]"},
		{"hosts: ['*.a.test'], resolution: DNS", "hosts[0]"},
		{host + "addresses: [a.test]", "addresses[0]"},
		{host + "addresses: [10.0.0.0/33]", "addresses[0]"},
		{host + "addresses: [10.0.0.0/8], resolution: DNS", "addresses[0]"},
		{host + "ports: [{name: a}]", "ports[0].number"},
		{host + "ports: [{name: a, number: 65536}]", "ports[0].number"},
		{host + "ports: [{name: a, number: 1, targetPort: 65536}]", "ports[0].targetPort"},
		{host + "ports: [{number: 1}]", "ports[0].name"},
		{host + "ports: [{name: a, number: 1, protocol: QUIC}]", "ports[0].protocol"},
		{host + "ports: [{name: a, number: 1}, {name: a, number: 2}]", "ports[1].name"},
		{host + "ports: [{name: a, number: 1}, {name: b, number: 1}]", "ports[1].number"},
		{"hosts: [a.test, b.test], resolution: DNS, ports: [{name: a, number: 1, protocol: TCP}]", "ports[0].protocol"},
		{host + "exportTo: [., shop]", "exportTo[1]"},
		{host + "exportTo: ['*', other]", "exportTo[0]"},
		{host + "exportTo: [Other_NS]", "exportTo[0]"},
		{host + "subjectAltNames: ['']", "subjectAltNames[0]"},
		{host + "endpoints: [{address: 10.0.0.1}]", "endpoints"},
		{host + "resolution: DNS_ROUND_ROBIN, endpoints: [{address: b.test}, {address: c.test}]", "endpoints"},
		{host + port + "resolution: DNS, endpoints: [{address: 'unix:///a'}]", "endpoints[0].address"},
		{host + "resolution: DNS, endpoints: [{address: 'b.test:80'}]", "endpoints[0].address"},
		{static + "endpoints: [{}]", "endpoints[0].address"},
		{static + "endpoints: [{address: b.test}]", "endpoints[0].address"},
		{static + "endpoints: [{address: 'unix:///a'}]", "endpoints[0].address"},
		{static + port + `endpoints: [{address: "unix:///a\0b"}]`, "endpoints[0].address"},
		{static + port + "endpoints: [{address: 'unix://relative'}]", "endpoints[0].address"},
		{static + port + "endpoints: [{address: 'unix:///a', ports: {a: 1}}]", "endpoints[0].ports"},
		{static + port + "endpoints: [{address: 10.0.0.1, ports: {b: 1}}]", "endpoints[0].ports"},
		{static + "endpoints: [{address: 10.0.0.1}], workloadSelector: {labels: {app: a}}", "workloadSelector"},
		{static + "workloadSelector: {labels: {app: '*'}}", "workloadSelector.labels.app"},
	} {
		cases = append(cases, converttest.Case{Name: c[0], YAML: "spec: {" + c[0] + "}", Problems: []string{"invalid spec." + c[1]}})
	}
	converttest.Run(t, entryFromYAML, cases)
}

func TestLimits(t *testing.T) {
	items := func(format string) func(int) string {
		return func(n int) string {
			var b strings.Builder
			for i := range n {
				fmt.Fprintf(&b, format+",", i+1)
			}
			return b.String()
		}
	}
	letters := func(n int) string { return strings.Repeat("a", n) }
	const entry, workload = "spec: {hosts: [a.test], resolution: STATIC, ", "spec: {address: 10.0.0.1, "
	for _, c := range []struct {
		convert  func(*testing.T, string) (registry.Value, []registry.Problem)
		template string
		fill     func(int) string
		limit    int
	}{
		{entryFromYAML, "spec: {hosts: [%s]}", items("h%d.test"), 256},
		{entryFromYAML, entry + "addresses: [%s]}", items("'fd00::%x'"), 256},
		{entryFromYAML, entry + "ports: [%s]}", items("{name: p%[1]d, number: %[1]d}"), 256},
		{entryFromYAML, entry + "endpoints: [%s]}", items("{address: 'fd00::%x'}"), 4096},
		{entryFromYAML, entry + "workloadSelector: {labels: {%s}}}", items("k%d: v"), 256},
		{workloadFromYAML, workload + "labels: {%s}}", items("k%d: v"), 256},
		{workloadFromYAML, workload + "ports: {%s}}", items("p%d: 80"), 128},
		{workloadFromYAML, workload + "locality: %s}", letters, 2048},
		{workloadFromYAML, workload + "network: %s}", letters, 2048},
		{workloadFromYAML, workload + "serviceAccount: %s}", letters, 253},
		{workloadFromYAML, "spec: {address: 'unix://%s'}", func(n int) string { return "/" + letters(n-1) }, 107},
	} {
		if value, problems := c.convert(t, fmt.Sprintf(c.template, c.fill(c.limit))); value == nil {
			t.Errorf("%s is refused at its limit: %v", c.template, problems)
		}
		value, problems := c.convert(t, fmt.Sprintf(c.template, c.fill(c.limit+1)))
		if value != nil || !strings.Contains(fmt.Sprint(problems), fmt.Sprint("limit of ", c.limit)) {
			t.Errorf("%s past its limit of %d: %v", c.template, c.limit, problems)
		}
	}
}
