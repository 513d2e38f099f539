package mesh_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/config/proxyconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/config/telemetry"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/proxysettings"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// providers are the mesh config's, with services that the tests' objects come and go with.
const providers = `
extensionProviders:
- {name: otlp, opentelemetry: {service: web.a.svc.cluster.local, port: 80}}
- {name: otlp-http, opentelemetry: {service: b/x.example.com, port: 443, http: {path: /t, timeout: 1s, headers: [{name: a, value: "%"}]}}}
- {name: zipkin, zipkin: {service: db.a.svc.cluster.local, port: 9000, traceContextOption: USE_B3_WITH_W3C_PROPAGATION}}
- {name: file, envoyFileAccessLog: {path: /dev/null, omitEmptyValues: true, logFormat: {labels: {code: "%RESPONSE_CODE%"}}}}
- {name: records, envoyOtelAls: {service: x.example.com, port: 80, logFormat: {labels: {code: "%RESPONSE_CODE%"}}}}
`

const telemetryTemplate = `kind: Telemetry
apiVersion: telemetry.istio.io/v1
metadata: {name: observe-<1|2>, namespace: $NS, $AGE}
spec:
  <||selector: {matchLabels: {app: $APP}}|targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: door}]>
  <|tracing: [{<|match: {mode: SERVER},> <|providers: [{name: <otlp|otlp-http|zipkin|none>}],> randomSamplingPercentage: <1|50>}]>
  <|accessLogging: [{<|providers: [{name: <file|records>}],> <disabled: true|filter: {expression: "response.code == 500"}>}]>
  <|metrics: [{overrides: [{match: {metric: <ALL_METRICS|REQUEST_COUNT>, mode: <CLIENT|SERVER>}, disabled: <true|false>}]}]>`

const proxyConfigTemplate = `kind: ProxyConfig
apiVersion: networking.istio.io/v1beta1
metadata: {name: start-<1|2>, namespace: $NS, $AGE}
spec: {concurrency: <1|2|3><|, selector: {matchLabels: {app: $APP}}>}`

func telemetryOf(id, spec string) string {
	return strings.Replace(object("Telemetry", id, spec), "networking.istio.io", "telemetry.istio.io", 1)
}

func proxyConfigOf(id, spec string) string {
	return strings.Replace(object("ProxyConfig", id, spec), "/v1,", "/v1beta1,", 1)
}

func meshWith(t *testing.T, config string, manifests ...string) *mesh.Mesh {
	t.Helper()
	m := meshtest.New(meshtest.Config(t, providers+config))
	apply(t, m, manifests...)
	return m
}

// resolved describes what a workload of namespace "a" with some labels reports on one side.
func resolved(m *mesh.Mesh, labels registry.Labels, side telemetry.Side) string {
	node := podNode("a", "pod-1", func(n *proxy.Node) { n.Labels = labels })
	var settings telemetry.Settings
	m.Read(func(c *incr.Ctx, s *mesh.State) {
		settings = telemetry.Resolve(c, s.Store, telemetry.For(c, s.Store, s.WorkloadOf(c, &node)), side)
	})
	var parts []string
	if t := settings.Tracing; t.Provider != nil {
		parts = append(parts, fmt.Sprint("trace:", t.Provider.Name, "@", t.Sampling))
		for tag := range t.Tags.All() {
			parts = append(parts, "tag:"+tag.Name)
		}
	}
	for log := range settings.AccessLogs.All() {
		parts = append(parts, "log:"+log.Provider.Name+"("+log.Filter+")")
	}
	if settings.Metrics.Disabled {
		parts = append(parts, "no-metrics")
	}
	for override := range settings.Metrics.Overrides.All() {
		parts = append(parts, fmt.Sprint(override.Metric, ":", override.Disabled, override.Tags.Slice()))
	}
	return strings.Join(parts, " ")
}

func TestTelemetryIsInherited(t *testing.T) {
	const (
		selects = "selector: {matchLabels: {app: web}}, "
		gateway = "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: door}], "
		class   = "targetRefs: [{group: gateway.networking.k8s.io, kind: GatewayClass, name: fairway}], "
		traced  = "tracing: [{providers: [{name: otlp}], randomSamplingPercentage: 5, customTags: {a: {literal: {value: x}}}}]"
		logged  = "accessLogging: [{providers: [{name: file}], filter: {expression: a}}]"
		noneOn  = "metrics: [{overrides: [{disabled: true, match: {mode: SERVER}}]}]"
	)
	for name, c := range map[string]struct{ config, root, namespace, own, client, server string }{
		"nothing":           {},
		"default providers": {config: "defaultProviders: {tracing: [Zipkin], accessLogging: [envoy], metrics: []}", client: "trace:zipkin@1 log:envoy() no-metrics"},
		"older settings":    {config: "defaultConfig: {tracing: {zipkin: {address: 'z:1'}, sampling: 7}}", client: "trace:@7"},
		"enableTracing":     {config: "enableTracing: false\ndefaultConfig: {tracing: {zipkin: {address: 'z:1'}}}"},

		"each level changes what it names": {
			root: traced, namespace: "tracing: [{randomSamplingPercentage: 0}]", own: selects + "tracing: [{customTags: {b: {literal: {value: x}}}}]",
			client: "trace:otlp@0 tag:b",
		},
		"a side": {
			root: traced, own: selects + "tracing: [{match: {mode: SERVER}, providers: [{name: zipkin}]}]",
			client: "trace:otlp@5 tag:a", server: "trace:zipkin@5 tag:a",
		},
		"spans off":               {root: traced, namespace: "tracing: [{disableSpanReporting: true}]", own: selects + "tracing: [{randomSamplingPercentage: 9}]"},
		"an unknown provider":     {root: traced, namespace: "tracing: [{providers: [{name: file}]}]"},
		"a selector in the root":  {root: selects + traced},
		"another workload's":      {own: "selector: {matchLabels: {app: db}}, " + traced},
		"a Gateway":               {own: gateway + traced, client: "trace:otlp@5 tag:a"},
		"a class":                 {root: class + traced, own: gateway + "tracing: [{randomSamplingPercentage: 9}]", client: "trace:otlp@9 tag:a"},
		"the older of two counts": {namespace: traced, own: logged, client: "trace:otlp@5 tag:a"},

		"providers replace those inherited": {root: logged, namespace: "accessLogging: [{providers: [{name: records}]}, {providers: [{name: envoy}]}]", client: "log:envoy() log:records()"},
		"a filter without a provider":       {root: logged, own: selects + "accessLogging: [{match: {mode: SERVER}, filter: {expression: b}}]", client: "log:file(a)", server: "log:file(b)"},
		"logs off and on again":             {root: logged, namespace: "accessLogging: [{disabled: true}]", own: selects + "accessLogging: [{disabled: false}]", client: "log:file(a)"},
		"accessLogFile takes a filter":      {config: "accessLogFile: /dev/stdout", namespace: "accessLogging: [{filter: {expression: b}}]", client: "log:(b)"},
		"accessLogFile is turned off":       {config: "accessLogFile: /dev/stdout", namespace: "accessLogging: [{disabled: true}]"},

		"metrics off on one side": {root: noneOn, client: "-", server: "no-metrics"},
		"metrics turned on":       {config: "defaultProviders: {metrics: []}", namespace: "metrics: [{providers: [{name: prometheus}]}]"},
		"overrides add up": {
			root:      "metrics: [{overrides: [{match: {metric: REQUEST_COUNT}, tagOverrides: {a: {value: x}, b: {value: x}}}, {match: {metric: REQUEST_SIZE}, disabled: true}]}]",
			namespace: "metrics: [{overrides: [{match: {customMetric: requests_total}, tagOverrides: {b: {operation: REMOVE}}}]}]",
			client:    "REQUEST_COUNT:false [{a false x} {b true }] REQUEST_SIZE:true []",
		},
	} {
		t.Run(name, func(t *testing.T) {
			manifests := []string{web}
			for id, spec := range map[string]string{"istio-system/mesh": c.root, "a/all": c.namespace, "a/own": c.own} {
				if spec != "" {
					manifests = append(manifests, telemetryOf(id, spec))
				}
			}
			m := meshWith(t, c.config, manifests...)
			labels := registry.Labels{"app": "web", gatewaystate.NameLabel: "door", "gateway.networking.k8s.io/gateway-class-name": "fairway"}
			if c.server == "" {
				c.server = c.client
			}
			for side, want := range map[telemetry.Side]string{telemetry.Client: c.client, telemetry.Gateway: c.client, telemetry.Server: c.server} {
				if got := resolved(m, labels, side); got != strings.TrimPrefix(want, "-") {
					t.Errorf("side %d has %q, want %q", side, got, want)
				}
			}
		})
	}
}

func TestProxiesWithEqualTelemetryShareTheirListeners(t *testing.T) {
	const spec = "tracing: [{providers: [{name: otlp}]}], accessLogging: [{providers: [{name: records}]}]"
	m := meshWith(t, "", web, telemetryOf("b/one", spec), telemetryOf("c/other", spec),
		telemetryOf("c/inbound", "selector: {matchLabels: {app: c}}, accessLogging: [{match: {mode: SERVER}, disabled: true}]"))
	listenerOf := func(namespace string) *xds.Resource {
		node := podNode(namespace, "pod", func(n *proxy.Node) { n.Labels, n.Tracing.InEnvironment = registry.Labels{"app": namespace}, true })
		listener, _ := m.Snapshot(node, nil).Get(xds.ListenerType).Get("0.0.0.0_80")
		return listener
	}
	if one, other := listenerOf("b"), listenerOf("c"); one == nil || one != other || one.Equal(listenerOf("d")) {
		t.Errorf("two traced workloads hold %p and %p, and one that is not traced %p", one, other, listenerOf("d"))
	}
}

func TestAProvidersServiceChangesNoListener(t *testing.T) {
	const provider = "provider|80|grpc|" + webHost
	m := meshWith(t, "defaultProviders: {tracing: [otlp]}", object("Sidecar", "b/own", `egress: [{hosts: ["./*"]}]`))
	for _, kind := range []proxy.Kind{proxy.Sidecar, proxy.Router} {
		if !xdstest.ConfigOf(m.Snapshot(podNode("b", "pod", ofKind(kind)), nil)).Has(xds.ClusterType, provider) {
			t.Errorf("a %s has no cluster for a provider without a Service", kind)
		}
	}
	before := m.Snapshot(meshtest.Sidecar("b"), nil)
	apply(t, m, web, webSlice("one", "10.1.0.1"))
	if got, want := changed(before, m.Snapshot(meshtest.Sidecar("b"), nil)), []string{"Cluster " + provider, "ClusterLoadAssignment " + provider}; !slices.Equal(got, want) {
		t.Errorf("changed %q, want %q", got, want)
	}
}

func TestWhatTelemetryCannotDoIsReported(t *testing.T) {
	private := strings.Replace(web, "namespace: a", `namespace: a, annotations: {networking.istio.io/exportTo: "."}`, 1)
	for want, manifests := range map[string][]string{
		`did you mean "otlp"?`:                            {telemetryOf("b/x", "tracing: [{providers: [{name: otpl}]}]")},
		"this provider takes no access logs":              {telemetryOf("b/x", "accessLogging: [{providers: [{name: otlp}]}]")},
		"names no provider":                               {telemetryOf("b/x", "tracing: [{randomSamplingPercentage: 5}]")},
		"every request is traced":                         {telemetryOf("istio-system/x", "tracing: [{providers: [{name: zipkin}]}]"), telemetryOf("b/x", "tracing: [{useRequestIdForTraceSampling: false}]")},
		"is for the same namespace":                       {telemetryOf("b/x", ""), telemetryOf("b/z", "")},
		"is not exported to namespace b":                  {private, telemetryOf("b/x", "tracing: [{providers: [{name: otlp}]}]")},
		webHost + " is not exported to every namespace":   {private},
		"has no port 80":                                  {object("Service", "a/web", "clusterIP: 10.96.0.1, ports: [{port: 81}]")},
		"no Service or ServiceEntry has the host x.examp": {serviceEntry("c/x", "x.example.com", "HTTP", "resolution: DNS")}, // the provider names b's
	} {
		findings, err := inspect.Local{Mesh: meshWith(t, "", manifests...)}.Check(t.Context())
		harness.Must(t, err)
		if !slices.ContainsFunc(findings.Problems, func(p inspect.Problem) bool { return strings.Contains(p.String(), want) }) {
			t.Errorf("no %q in %v", want, findings.Problems)
		}
	}
}

func proxyLevels(m *mesh.Mesh, namespace, app string) (levels proxysettings.Levels) {
	m.Read(func(c *incr.Ctx, s *mesh.State) {
		levels = proxyconfig.CatalogOf(c, s.Store).For(namespace, registry.Labels{"app": app})
	})
	return levels
}

func TestProxyConfigHasIstiosOrder(t *testing.T) {
	// Each level sets the variable of its own name, and those of all that outrank it.
	order := []string{"default", "mesh", "namespace", "annotation", "workload"}
	from := func(level int) string {
		return strings.Join(order[level:], ": "+order[level]+", ") + ": " + order[level]
	}
	m := meshWith(t, "defaultConfig: {concurrency: 7, proxyMetadata: {"+from(0)+"}}",
		proxyConfigOf("istio-system/mesh", "environmentVariables: {"+from(1)+"}"),
		proxyConfigOf("istio-system/own", "selector: {matchLabels: {app: web}}, concurrency: 1"),
		proxyConfigOf("a/all", "environmentVariables: {"+from(2)+"}"),
		proxyConfigOf("a/younger", "concurrency: 2"),
		proxyConfigOf("a/db", "selector: {matchLabels: {app: db}}, concurrency: 3"),
		proxyConfigOf("a/web", "selector: {matchLabels: {app: web}}, environmentVariables: {"+from(4)+"}"))
	annotated, _, err := proxysettings.Parse("proxyMetadata: {" + from(3) + "}")
	harness.Must(t, err)
	got := proxyLevels(m, "a", "web").With(annotated)
	for _, level := range order {
		if got.Environment[level] != level {
			t.Errorf("what is set up to %s comes from %q", level, got.Environment[level])
		}
	}
	if *got.Concurrency != 7 {
		t.Errorf("the concurrency is %d, from an object that does not apply", *got.Concurrency)
	}
}
