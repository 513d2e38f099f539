package mtls

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

const providers = `
extensionProviders:
- name: otlp
  opentelemetry: {service: %[1]s, port: 9000, grpc: {initialMetadata: [{name: x-key, value: secret}]}}
- name: otlp-http
  opentelemetry: {service: %[1]s, port: 8080, http: {headers: [{name: x-key, value: 100%%secret}]}}
- name: zipkin
  zipkin: {service: %[1]s, port: 8080, headers: [{name: x-key, value: 100%%secret}]}
- name: lines
  envoyFileAccessLog: {logFormat: {labels: {logged: "%%REQ(:PATH)%%", code: "%%RESPONSE_CODE%%"}}}
- name: records
  envoyOtelAls: {service: %[1]s, port: 7070, logFormat: {text: "%%REQ(:PATH)%%", labels: {cluster: "%%UPSTREAM_CLUSTER_RAW%%"}}}
defaultConfig:
  tracing: {zipkin: {address: "%[2]s:8080"}, sampling: 100, customTags: {from: {literal: {value: defaultConfig}}}}
`

// An observed mesh has requests go from a gateway to front, whose application calls back.
type observed struct {
	*mesh
	ns, plainXDS      string
	door, front, back *workload
	collector         *collector
}

func TestTelemetry(t *testing.T) {
	t.Parallel()
	api := cluster(t)
	home, ns := api.Namespace(t), api.Namespace(t)
	sink := (&mesh{}).newPod(t, home, "collector")
	o := &observed{ns: ns, plainXDS: harness.HostPort(harness.HostIP, harness.FreePort(t)), collector: startCollector(t, sink)}
	o.mesh = startMesh(t, home, "--grpcAddr="+o.plainXDS, "--meshConfig="+harness.WriteFile(t, "mesh", fmt.Sprintf(providers, sink.host(), sink.ip)))
	sink.mesh = o.mesh

	// The Sidecar does not import the collector, whose Service does not exist yet either.
	o.Apply(t, ns, documents(
		istio("Sidecar", "own", `egress: [{hosts: ["./*"]}]`),
		istio("Gateway", "door", `selector: {team: `+ns+`}, servers: [{port: {number: 8080, name: http, protocol: HTTP}, hosts: ["*"]}]`),
		httpTo("front", `"*"`, "host: front, port: {number: 8080}"),
		telemetry("all", `tracing: [{providers: [{name: zipkin}]}], accessLogging: [{providers: [{name: records}]}]`),
	))
	o.back = o.startInjected(t, ns, "back", "--proxyConfig={tracingServiceName: CANONICAL_NAME_ONLY, proxyMetadata: {OTEL_RESOURCE_ATTRIBUTES: team=pay}}")
	o.front = o.newPod(t, ns, "front")
	o.front.passOnTo(t, o.back)
	o.front.inject(t, []string{"REGION=north"})
	o.door = o.startGateway(t, ns, "door", "team: "+ns)
	for _, w := range []*workload{o.door, o.front, o.back} {
		exportAtOnce(t, w.pod)
	}

	t.Run("a provider without a Service costs no request, and is reported", func(t *testing.T) {
		harness.Eventually(t, "a request", func() error { return o.get(t, "/") })
		o.discovery.AwaitLog(t, `Telemetry `+ns+`/all.*no Service or ServiceEntry has the host collector`)
		o.discovery.AwaitLog(t, `provider cannot be reached.*zipkin.*no Service or ServiceEntry has the host collector`)
	})
	sink.inject(t, nil)
	o.Apply(t, home, telemetry("quiet", "selector: {matchLabels: {app: collector}}, tracing: [{disableSpanReporting: true}]"))

	t.Run("two hops give one trace over OTLP and gRPC", func(t *testing.T) { o.testTracer(t, "otlp", otlpTraces) })
	t.Run("two hops give one trace over OTLP and HTTP", func(t *testing.T) { o.testTracer(t, "otlp-http", otlpOverHTTP) })
	t.Run("two hops give one trace in Zipkin", func(t *testing.T) { o.testTracer(t, "zipkin", zipkinSpans) })
	t.Run("an Envoy without an agent is named too", o.testWithoutAgent)
	t.Run("sampling is obeyed", o.testSampling)
	t.Run("trace headers can be withheld", o.testNoPropagation)
	t.Run("a filter picks what is logged", o.testLogs)
	t.Run("without a Telemetry the older settings hold", func(t *testing.T) {
		o.Delete(t, ns, telemetry("all", ""))
		o.awaitTrace(t, zipkinSpans, "/older", func(s span) bool { return s.tags["from"] == "defaultConfig" && s.header.Get("X-Key") == "" })
	})
}

func telemetry(name, spec string) string {
	return "{apiVersion: telemetry.istio.io/v1, kind: Telemetry, metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

// passOnTo runs an application that calls another, with the headers that a traced application must copy.
func (w *workload) passOnTo(t *testing.T, next *workload) {
	server := &http.Server{Handler: http.HandlerFunc(func(response http.ResponseWriter, r *http.Request) {
		request := w.request(next.host(), next.clusterIP, httpPort)
		request.Path, request.Header = r.URL.RequestURI(), http.Header{}
		for name, values := range r.Header {
			if strings.HasPrefix(name, "X-B3-") || slices.Contains([]string{"Traceparent", "Tracestate"}, name) {
				request.Header[name] = values
			}
		}
		if _, err := request.Do(r.Context()); err != nil {
			http.Error(response, err.Error(), http.StatusBadGateway)
			return
		}
		fmt.Fprint(response, "{}")
	})}
	listener := w.pod.Listen(t, fmt.Sprint(":", httpPort))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

// exportAtOnce spares the tests the five seconds for which Envoy gathers spans.
func exportAtOnce(t *testing.T, pod *harness.Pod) {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{DialContext: pod.DialContext, DisableKeepAlives: true}}
	response, err := client.Post("http://127.0.0.1:15000/runtime_modify?tracing.opentelemetry.min_flush_spans=1&tracing.zipkin.min_flush_spans=1", "", nil)
	harness.Must(t, err)
	harness.Must(t, response.Body.Close())
}

func (o *observed) get(t *testing.T, path string) error {
	request := echo.Request{Host: "shop.example.com", Path: path, Header: http.Header{"X-Tenant": {"acme"}}}
	_, err := o.door.visit(visit{Request: request, port: httpPort}).Once(t.Context())
	return err
}

// awaitTrace sends requests until one has left a connected trace of all five spans, each as wanted.
func (o *observed) awaitTrace(t *testing.T, via, path string, wanted func(span) bool) (trace []span) {
	t.Helper()
	want := []string{"SERVER door." + o.ns, "CLIENT door." + o.ns, "SERVER front." + o.ns, "CLIENT front." + o.ns, "SERVER back"}
	harness.Eventually(t, "a connected trace", func() error {
		err := errors.Join(o.get(t, path), errors.New("no trace is whole"))
		for _, trace = range o.collector.chains(via, path) {
			var got []string
			for _, s := range trace {
				got = append(got, s.kind+" "+s.service)
			}
			if slices.Equal(got, want) && !slices.ContainsFunc(trace, func(s span) bool { return !wanted(s) }) {
				return nil
			}
			err = fmt.Errorf("one has the spans %q: %v", got, trace)
		}
		return err
	})
	return trace
}

func (o *observed) testTracer(t *testing.T, provider, via string) {
	o.Apply(t, o.ns, telemetry("all", `tracing: [{providers: [{name: `+provider+`}], randomSamplingPercentage: 100, customTags: {
		test: {literal: {value: `+provider+`}}, tenant: {header: {name: x-tenant, defaultValue: none}},
		region: {environment: {name: REGION}}, method: {formatter: {value: "%REQ(:METHOD)%"}}}}]`))
	trace := o.awaitTrace(t, via, "/"+provider, func(s span) bool { return s.tags["test"] == provider })
	front, back, key := trace[2], trace[4], "100%secret"
	if via == otlpTraces {
		key = "secret"
	}
	for what, c := range map[string][2]string{
		"the name":              {back.name, "GET " + o.back.host()},
		"a header's tag":        {front.tags["tenant"], "acme"},
		"a header's default":    {back.tags["tenant"], "none"},
		"a variable's tag":      {front.tags["region"], "north"},
		"a format's tag":        {front.tags["method"], "GET"},
		"the canonical service": {back.tags["istio.canonical_service"], "back"},
		"the namespace":         {back.tags["istio.namespace"], o.ns},
		"the provider's header": {back.header.Get("X-Key"), key},
	} {
		if c[0] != c[1] {
			t.Errorf("%s is %q, want %q", what, c[0], c[1])
		}
	}
	if via != zipkinSpans && back.tags["team"] != "pay" {
		t.Errorf("the workload's own resource attribute is missing from %v", back.tags)
	}
	if sender := back.header.Get("X-Forwarded-Client-Cert"); via != otlpTraces && !strings.HasSuffix(sender, o.back.identity()) {
		t.Errorf("the spans did not come over mutual TLS, but from %q", sender)
	}
}

func (o *observed) testWithoutAgent(t *testing.T) {
	o.Apply(t, o.ns, telemetry("all", "tracing: [{providers: [{name: otlp}], randomSamplingPercentage: 100}]"))
	bare := sidecar.Start(t, sidecar.Options{XDS: o.plainXDS, Name: "bare-0", Namespace: o.ns, Args: []string{"--labels=app=bare"}})
	call := bare.Call(echo.Request{Host: o.back.host(), Address: harness.HostPort(o.back.clusterIP, httpPort), Path: "/bare"})
	harness.Eventually(t, "its span", func() error {
		_, err := call.Once(t.Context())
		for _, trace := range o.collector.chains(otlpTraces, "/bare") {
			if trace[0].service == "bare."+o.ns && trace[0].tags["istio.canonical_service"] == "bare" {
				return nil
			}
		}
		return errors.Join(err, errors.New("none has come"))
	})
}

// testSampling has the client's sidecar begin the traces, and the server's follow whatever its own percentage.
func (o *observed) testSampling(t *testing.T) {
	const parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-"
	received := func(header http.Header) http.Header {
		request := o.front.request(o.back.host(), o.back.clusterIP, httpPort)
		request.Header = header
		return harness.AwaitBackend(t, "back", request.Do).Header
	}
	for _, c := range []struct {
		provider, header string
		sampled          func(http.Header) bool
		yes, no          string
	}{
		{"otlp", "Traceparent", func(h http.Header) bool { return strings.HasSuffix(h.Get("Traceparent"), "-01") }, parent + "01", parent + "00"},
		{"zipkin", "X-B3-Sampled", func(h http.Header) bool { return h.Get("X-B3-Sampled") == "1" }, "1", "0"},
	} {
		o.Apply(t, o.ns, telemetry("all", `tracing: [{providers: [{name: `+c.provider+`}], randomSamplingPercentage: 30},
			{match: {mode: SERVER}, randomSamplingPercentage: 0, customTags: {round: {literal: {value: sampling-`+c.provider+`}}}}]`))
		harness.Eventually(t, "a share of the requests", func() error {
			sampled := 0
			for range 100 {
				if c.sampled(received(nil)) {
					sampled++
				}
			}
			if sampled < 15 || sampled > 45 || !o.collector.has(func(s span) bool { return s.tags["round"] == "sampling-"+c.provider }) {
				return fmt.Errorf("%s: at 30%%, %d of 100 were sampled, or the server has reported none", c.provider, sampled)
			}
			return nil
		})
		for range 20 {
			yes := received(http.Header{c.header: {c.yes}, "Tracestate": {"team=pay"}, "X-Request-Id": {"not-a-uuid"}})
			if no := received(http.Header{c.header: {c.no}}); !c.sampled(yes) || c.sampled(no) || yes.Get("Tracestate") != "team=pay" {
				t.Fatalf("%s: a request that its caller has sampled arrives with %v, and one that it has not with %v", c.provider, yes, no)
			}
		}
	}
}

func (o *observed) testNoPropagation(t *testing.T) {
	o.Apply(t, o.ns, telemetry("all", "tracing: [{providers: [{name: otlp}], randomSamplingPercentage: 100, disableContextPropagation: true}]"))
	request := o.front.request(o.back.host(), o.back.clusterIP, httpPort)
	request.Path = "/withheld"
	harness.Eventually(t, "spans, but no header", func() error {
		if parent := harness.AwaitBackend(t, "back", request.Do).Header.Get("Traceparent"); parent != "" {
			return fmt.Errorf("the server got %q", parent)
		}
		if !slices.ContainsFunc(o.collector.chains(otlpTraces, request.Path), func(trace []span) bool { return len(trace) == 1 && trace[0].service == "back" }) {
			return errors.New("the server has begun no trace of its own")
		}
		return nil
	})
}

func (o *observed) testLogs(t *testing.T) {
	o.Apply(t, o.ns, telemetry("all", `accessLogging: [
		{providers: [{name: lines}], match: {mode: SERVER}, filter: {expression: "response.code >= 500"}},
		{providers: [{name: records}], match: {mode: CLIENT}, filter: {expression: "!has(response.code) || request.url_path == '/picked'"}}]`))
	send := func(path string) {
		request := o.front.request(o.back.host(), o.back.clusterIP, httpPort)
		request.Path = path
		_, _ = request.Do(t.Context()) // some are meant to fail
	}
	recorded := func(by, body, cluster string) bool {
		return slices.ContainsFunc(o.collector.records(), func(r logRecord) bool {
			return r.body == body && strings.HasPrefix(r.attributes["cluster"], cluster) && r.attributes["service.name"] == by+"."+o.ns
		})
	}
	// A log keeps its order, so the lines that must not come would be there before those that must.
	harness.Eventually(t, "the lines", func() error {
		for _, path := range []string{"/passed-over", "/picked", "/failed?status=500"} {
			send(path)
		}
		_, err := o.front.call(o.back, tcpPort).Once(t.Context())
		err = errors.Join(err, o.get(t, "/picked"))
		switch {
		case !strings.Contains(o.back.agent.Log(), `{"code":500,"logged":"/failed?status=500"}`):
			return errors.New("the server has not logged the failure")
		case !recorded("front", "/picked", "outbound|8080|"), !recorded("front", "-", "outbound|9000|"), !recorded("door", "/picked", "outbound|8080|"):
			return errors.Join(err, fmt.Errorf("the client's records are %v", o.collector.records()))
		}
		return nil
	})
	if recorded("front", "/passed-over", "") || strings.Contains(o.back.agent.Log(), `"code":200`) || strings.Contains(o.front.agent.Log(), `"logged"`) {
		t.Errorf("something was logged against its filter or its mode:\n%v\n%s", o.collector.records(), harness.Tail(o.back.agent.Log(), 10))
	}
}
