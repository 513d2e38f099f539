package convert

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert/converttest"
)

// fromYAML adapts a conversion to converttest. Objects are shop/web unless they say otherwise.
func fromYAML[T any](convert func(*T) (registry.Value, []registry.Problem)) func(*testing.T, string) (registry.Value, []registry.Problem) {
	return func(t *testing.T, text string) (registry.Value, []registry.Problem) {
		var object T
		for _, layer := range []string{"metadata: {namespace: shop, name: web}", text} {
			if err := yaml.UnmarshalStrict([]byte(layer), &object); err != nil {
				t.Fatal(err)
			}
		}
		return convert(&object)
	}
}

var serviceFromYAML = fromYAML(func(s *corev1.Service) (registry.Value, []registry.Problem) {
	return Service(s, "cluster.local", registry.ClassKubernetes)
})

// web completes the value of Service shop/web, with a bare port 80 unless it has others.
func web(s registry.Service) *registry.Service {
	s.Class, s.Hostnames = registry.ClassKubernetes, []string{"web.shop.svc.cluster.local"}
	if s.Ports == nil {
		s.Ports = []registry.Port{{Number: 80, Target: 80}}
	}
	return &s
}

func TestService(t *testing.T) {
	const port80 = "\nspec: {ports: [{port: 80}]}"
	converttest.Run(t, serviceFromYAML, []converttest.Case{{
		Name: "selector and cluster IP",
		YAML: "spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], selector: {app: web}, ports: [{port: 80}]}",
		Want: web(registry.Service{Addresses: converttest.Prefixes("10.0.0.1/32"), Selector: registry.Labels{"app": "web"}}),
	}, {
		Name: "dual stack keeps the primary family first",
		YAML: "spec: {clusterIP: 'FD00::1', clusterIPs: ['FD00::1', 10.0.0.1], ports: [{port: 80}]}",
		Want: web(registry.Service{Addresses: converttest.Prefixes("fd00::1/128", "10.0.0.1/32")}),
	}, {
		Name: "no cluster IP is not headless",
		YAML: "spec: {type: LoadBalancer, selector: {}, ports: [{port: 80}]}",
		Want: web(registry.Service{}),
	}, {
		Name: "headless",
		YAML: "spec: {clusterIP: None, ports: [{port: 80}]}",
		Want: web(registry.Service{Resolution: registry.ResolveNone}),
	}, {
		Name: "ExternalName is an alias and selects nothing",
		YAML: "spec: {type: ExternalName, externalName: db.example.com., selector: {app: web}, ports: [{port: 80}]}",
		Want: web(registry.Service{Resolution: registry.ResolveAlias, AliasFor: "db.example.com", External: true}),
	}, {
		Name: "target ports",
		YAML: "spec: {ports: [{name: a, port: 1, targetPort: 8080}, {name: b, port: 2, targetPort: admin}]}",
		Want: web(registry.Service{Ports: []registry.Port{{Name: "a", Number: 1, Target: 8080}, {Name: "b", Number: 2, TargetName: "admin"}}}),
	}, {
		Name: "UDP and SCTP are left out",
		YAML: `spec: {ports: [{name: http, port: 53, protocol: UDP}, {name: dns, port: 53}, {name: s, port: 54, protocol: SCTP}, {name: udp-x, port: 55}]}`,
		Want: web(registry.Service{Ports: []registry.Port{{Name: "dns", Number: 53, Target: 53, Protocol: registry.ProtocolTCP}}}),
	}, {
		Name: "exportTo",
		YAML: "metadata: {annotations: {networking.istio.io/exportTo: 'other, .,other'}}" + port80,
		Want: web(registry.Service{ExportTo: registry.ExportTo{".", "other"}}),
	}, {
		Name:     "a mistaken exportTo neither frees the name nor exports to all",
		YAML:     "metadata: {annotations: {networking.istio.io/exportTo: Other_NS}}" + port80,
		Want:     web(registry.Service{ExportTo: registry.ExportTo{"Other_NS"}}),
		Problems: []string{"warning metadata.annotations.networking.istio.io/exportTo"},
	}, {
		Name: "declared identities",
		YAML: `metadata: {annotations: {alpha.istio.io/kubernetes-serviceaccounts: "b,a", alpha.istio.io/canonical-serviceaccounts: "spiffe://x/y"}}` + port80,
		Want: web(registry.Service{ServiceAccounts: []string{"a", "b"}, SubjectAltNames: []string{"spiffe://x/y"}}),
	}, {
		Name: "the trafficDistribution field outranks the annotation",
		YAML: `{metadata: {annotations: {networking.istio.io/traffic-distribution: PreferSameNode}},
		        spec: {trafficDistribution: PreferClose, internalTrafficPolicy: Local, ports: [{port: 80}]}}`,
		Want: web(registry.Service{Distribution: registry.PreferSameZone, NodeLocal: true}),
	}, {
		Name:     "a canary waypoint and plaintext on port 443 are reported",
		YAML:     "{metadata: {labels: {istio.io/use-waypoint-canary: edge}}, spec: {publishNotReadyAddresses: true, ports: [{name: grpc, port: 443}]}}",
		Want:     web(registry.Service{ServeUnready: true, Ports: []registry.Port{{Name: "grpc", Number: 443, Target: 443, Protocol: registry.ProtocolGRPC}}}),
		Problems: []string{"unsupported metadata.labels.istio.io/use-waypoint-canary", "warning spec.ports[0]"},
	}, {
		Name:     "so are persistent sessions",
		YAML:     "metadata: {labels: {istio.io/persistent-session: cookie}}" + port80,
		Want:     web(registry.Service{}),
		Problems: []string{"unsupported metadata.labels.istio.io/persistent-session"},
	}, {
		Name: "asking for no waypoint",
		YAML: "metadata: {labels: {istio.io/use-waypoint: none}}" + port80,
		Want: web(registry.Service{Waypoint: registry.Waypoint{Name: "none"}}),
	}, {
		Name: "asking for a waypoint of another namespace",
		YAML: "metadata: {labels: {istio.io/use-waypoint: edge, istio.io/use-waypoint-namespace: ops}}" + port80,
		Want: web(registry.Service{Waypoint: registry.Waypoint{Namespace: "ops", Name: "edge"}}),
	}, {
		Name:     "an unknown traffic distribution is reported",
		YAML:     "metadata: {annotations: {networking.istio.io/traffic-distribution: Nearest}}" + port80,
		Want:     web(registry.Service{}),
		Problems: []string{"unsupported metadata.annotations.networking.istio.io/traffic-distribution"},
	}})
}

func TestServiceThatAnAPIServerWouldRefuse(t *testing.T) {
	var cases []converttest.Case
	for text, field := range map[string]string{
		"{metadata: {name: a.b}, spec: {ports: [{port: 80}]}}":     "metadata.name",
		"spec: {clusterIP: 10.0.0, ports: [{port: 80}]}":           "spec.clusterIP",
		"spec: {type: Headless}":                                   "spec.type",
		"spec: {type: ExternalName}":                               "spec.externalName",
		"spec: {selector: {app: '*'}, ports: [{port: 80}]}":        "spec.selector.app",
		"spec: {internalTrafficPolicy: Node, ports: [{port: 80}]}": "spec.internalTrafficPolicy",
		"spec: {}":                       "spec.ports",
		"spec: {ports: [{port: 65536}]}": "spec.ports[0].port",
		"spec: {ports: [{port: 80, protocol: HTTP}]}":               "spec.ports[0].protocol",
		"spec: {ports: [{port: 80, targetPort: '8080'}]}":           "spec.ports[0].targetPort",
		"spec: {ports: [{name: a, port: 80}, {port: 81}]}":          "spec.ports[1].name",
		"spec: {ports: [{name: a, port: 80}, {name: a, port: 81}]}": "spec.ports[1].name",
		"spec: {ports: [{name: a, port: 80}, {name: b, port: 80}]}": "spec.ports[1].port",
	} {
		cases = append(cases, converttest.Case{Name: text, YAML: text, Problems: []string{"invalid " + field}})
	}
	converttest.Run(t, serviceFromYAML, cases)
}

func TestPortProtocol(t *testing.T) {
	for text, want := range map[string]registry.Protocol{
		"{name: http}":                             registry.ProtocolHTTP,
		"{name: http-admin}":                       registry.ProtocolHTTP,
		"{name: httpadmin}":                        registry.ProtocolAuto,
		"{name: admin-http}":                       registry.ProtocolAuto,
		"{name: http2}":                            registry.ProtocolHTTP2,
		"{name: grpc-api}":                         registry.ProtocolGRPC,
		"{name: grpc-web-api}":                     registry.ProtocolGRPCWeb,
		"{name: https}":                            registry.ProtocolTLS,
		"{name: tls-db}":                           registry.ProtocolTLS,
		"{name: tcp}":                              registry.ProtocolTCP,
		"{name: mongo}":                            registry.ProtocolTCP,
		"{name: mysql}":                            registry.ProtocolTCP,
		"{name: redis}":                            registry.ProtocolTCP,
		"{name: tcp, appProtocol: GRPC}":           registry.ProtocolGRPC,
		"{name: http, appProtocol: example.com/x}": registry.ProtocolAuto,
		"{appProtocol: kubernetes.io/h2c}":         registry.ProtocolHTTP2,
		"{appProtocol: kubernetes.io/ws}":          registry.ProtocolHTTP,
		"{appProtocol: kubernetes.io/wss}":         registry.ProtocolTLS,
		"{port: 25}":                               registry.ProtocolTCP,
		"{port: 3306, name: db}":                   registry.ProtocolTCP,
		"{port: 27017}":                            registry.ProtocolTCP,
		"{port: 3306, name: http}":                 registry.ProtocolHTTP,
		"{port: 443}":                              registry.ProtocolAuto,
	} {
		var port corev1.ServicePort
		if err := yaml.UnmarshalStrict([]byte(text), &port); err != nil {
			t.Fatal(err)
		}
		if got := portProtocol(&port); got != want {
			t.Errorf("%s carries %q, want %q", text, got, want)
		}
	}
}

func TestEditingOnlyExternalNameIsAChange(t *testing.T) {
	before, _ := serviceFromYAML(t, "spec: {type: ExternalName, externalName: a.example.com}")
	after, _ := serviceFromYAML(t, "spec: {type: ExternalName, externalName: b.example.com}")
	if before.Equal(after) {
		t.Error("the two Services are equal")
	}
}
