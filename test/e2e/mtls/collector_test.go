package mtls

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	commonv1 "go.opentelemetry.io/proto/otlp/common/v1"
	logsv1 "go.opentelemetry.io/proto/otlp/logs/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// A span is what the tests need of one in either format.
type span struct {
	via                 string // the path that it was sent to
	trace, id, parent   string
	service, kind, name string
	tags                map[string]string // its own and its resource's
	header              http.Header       // of the export
}

type logRecord struct {
	body       string
	attributes map[string]string // its own and its resource's
}

// A collector receives OTLP over gRPC and HTTP, and Zipkin's JSON.
type collector struct {
	mu    sync.Mutex
	spans []span
	logs  []logRecord
}

const (
	otlpTraces   = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	otlpLogs     = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
	otlpOverHTTP = "/v1/traces"
	zipkinSpans  = "/api/v2/spans"
)

// startCollector takes gRPC on a port that its Service does not declare as such, too.
func startCollector(t *testing.T, w *workload) *collector {
	c := new(collector)
	rpc, web := grpc.NewServer(grpc.UnknownServiceHandler(c.export)), &http.Server{Handler: c}
	for _, port := range []int{grpcPort, tcpPort} {
		listener := w.pod.Listen(t, fmt.Sprint(":", port))
		go func() { _ = rpc.Serve(listener) }()
	}
	listener := w.pod.Listen(t, fmt.Sprint(":", httpPort))
	go func() { _ = web.Serve(listener) }()
	t.Cleanup(func() {
		rpc.Stop()
		_ = web.Close()
	})
	return c
}

// export reads each request as OTLP's data message, which is defined to have the same encoding.
func (c *collector) export(_ any, stream grpc.ServerStream) error {
	switch method, _ := grpc.MethodFromServerStream(stream); method {
	case otlpTraces:
		var traces tracev1.TracesData
		if err := stream.RecvMsg(&traces); err != nil {
			return err
		}
		header := http.Header{}
		incoming, _ := metadata.FromIncomingContext(stream.Context())
		for name, values := range incoming {
			header[http.CanonicalHeaderKey(name)] = values
		}
		c.addTraces(method, header, &traces)
	case otlpLogs:
		var logs logsv1.LogsData
		if err := stream.RecvMsg(&logs); err != nil {
			return err
		}
		c.addLogs(&logs)
	default:
		return fmt.Errorf("no method %s", method)
	}
	return stream.SendMsg(new(emptypb.Empty))
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil:
	case r.URL.Path == otlpOverHTTP:
		var traces tracev1.TracesData
		err = proto.Unmarshal(body, &traces)
		c.addTraces(r.URL.Path, r.Header, &traces)
	case r.URL.Path == zipkinSpans:
		if err = c.addZipkin(r.Header, body); err == nil {
			w.WriteHeader(http.StatusAccepted)
		}
	default:
		http.NotFound(w, r)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

func attributesOf(lists ...[]*commonv1.KeyValue) map[string]string {
	all := map[string]string{}
	for _, attribute := range slices.Concat(lists...) {
		all[attribute.GetKey()] = attribute.GetValue().GetStringValue()
	}
	return all
}

func (c *collector) addTraces(via string, header http.Header, traces *tracev1.TracesData) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range traces.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				tags := attributesOf(resource.GetResource().GetAttributes(), s.GetAttributes())
				c.spans = append(c.spans, span{
					via: via, trace: hex.EncodeToString(s.GetTraceId()), id: hex.EncodeToString(s.GetSpanId()), parent: hex.EncodeToString(s.GetParentSpanId()),
					service: tags["service.name"], kind: strings.TrimPrefix(s.GetKind().String(), "SPAN_KIND_"), name: s.GetName(), tags: tags, header: header,
				})
			}
		}
	}
}

func (c *collector) addZipkin(header http.Header, body []byte) error {
	var spans []struct {
		TraceID, ID, ParentID, Kind, Name string
		LocalEndpoint                     struct{ ServiceName string }
		Tags                              map[string]string
	}
	err := json.Unmarshal(body, &spans)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range spans {
		c.spans = append(c.spans, span{zipkinSpans, s.TraceID, s.ID, s.ParentID, s.LocalEndpoint.ServiceName, s.Kind, s.Name, s.Tags, header})
	}
	return err
}

func (c *collector) addLogs(logs *logsv1.LogsData) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range logs.GetResourceLogs() {
		for _, scope := range resource.GetScopeLogs() {
			for _, record := range scope.GetLogRecords() {
				c.logs = append(c.logs, logRecord{record.GetBody().GetStringValue(), attributesOf(resource.GetResource().GetAttributes(), record.GetAttributes())})
			}
		}
	}
}

func (c *collector) has(wanted func(span) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.spans, wanted)
}

func (c *collector) records() []logRecord {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.logs)
}

// chains returns the traces of a path that came one way and are a single line from a root to a leaf, in that order.
func (c *collector) chains(via, path string) (chains [][]span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	traces := map[string][]span{}
	for _, s := range c.spans {
		if s.via == via {
			traces[s.trace] = append(traces[s.trace], s)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(traces)) {
		var chain []span
		for parent := ""; ; parent = chain[len(chain)-1].id {
			child := slices.IndexFunc(traces[id], func(s span) bool { return s.parent == parent })
			if child < 0 {
				break
			}
			chain = append(chain, traces[id][child])
		}
		if len(chain) == len(traces[id]) && strings.HasSuffix(chain[0].tags["http.url"], path) {
			chains = append(chains, chain)
		}
	}
	return chains
}
