package meshconfig

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/types/known/durationpb"
	mesh "istio.io/api/mesh/v1alpha1"
)

// An Export says how spans get to a collector.
type Export struct {
	Path         string // empty for gRPC
	Timeout      time.Duration
	Headers      []Pair
	MaxTagLength uint32 // of the URL in a span; zero for the default
}

// An OTelTracer sends spans over OTLP.
type OTelTracer struct{ Export }

// A Zipkin tracer sends spans in Zipkin's JSON.
type Zipkin struct {
	Export
	ShortTraceIDs bool // 64 bits instead of 128
	W3C           bool // it reads and writes traceparent besides the B3 headers
}

const (
	defaultExportTimeout = 5 * time.Second
	zipkinPath           = "/api/v2/spans"
	maxHeaderBytes       = 4096 // within Envoy's limit, even if every % has to be escaped
)

func (b *builder) otelTracer(path string, written *mesh.MeshConfig_ExtensionProvider_OpenTelemetryTracingProvider) (*OTelTracer, ProviderService) {
	export := Export{MaxTagLength: written.GetMaxTagLength()}
	if http := written.GetHttp(); http != nil {
		export.Path = b.urlPath(path+".http.path", cmp.Or(http.GetPath(), "/v1/traces"))
		export.Timeout, export.Headers = b.exportTimeout(path+".http.timeout", http.GetTimeout()), b.headers(path+".http.headers", http.GetHeaders())
		if written.GetGrpc() != nil {
			b.invalid(path+".grpc", "", "cannot be set together with http", "keep one of the two")
		}
	} else {
		grpc := written.GetGrpc()
		export.Timeout, export.Headers = b.exportTimeout(path+".grpc.timeout", grpc.GetTimeout()), b.headers(path+".grpc.initialMetadata", grpc.GetInitialMetadata())
		for _, header := range export.Headers {
			if strings.Contains(header.Value, "%") { // Envoy parses it as a format, but sends it without unescaping
				b.invalid(path+".grpc.initialMetadata", header.Name, "its value has a '%', which Envoy cannot send over gRPC", "export over http")
			}
		}
	}
	b.unimplemented(written, path, "service", "port", "maxTagLength", "http", "grpc", "resourceDetectors")
	b.unimplemented(written.GetResourceDetectors(), path+".resourceDetectors", "environment") // which is always on
	return &OTelTracer{export}, b.providerService(path, written.GetService(), written.GetPort(), export.Path == "")
}

func (b *builder) zipkin(path string, written *mesh.MeshConfig_ExtensionProvider_ZipkinTracingProvider) (*Zipkin, ProviderService) {
	return &Zipkin{
		Export: Export{
			Path: b.urlPath(path+".path", cmp.Or(written.GetPath(), zipkinPath)), Timeout: b.exportTimeout(path+".timeout", written.GetTimeout()),
			Headers: b.headers(path+".headers", written.GetHeaders()), MaxTagLength: written.GetMaxTagLength(),
		},
		ShortTraceIDs: written.GetEnable_64BitTraceId(),
		W3C:           written.GetTraceContextOption() == mesh.MeshConfig_ExtensionProvider_ZipkinTracingProvider_USE_B3_WITH_W3C_PROPAGATION,
	}, b.providerService(path, written.GetService(), written.GetPort(), false)
}

func (b *builder) urlPath(field, path string) string {
	if len(path) > maxHeaderBytes || strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }) {
		b.invalid(field, path, "not the path of a URL", "write one such as /v1/traces")
	}
	return "/" + strings.TrimPrefix(path, "/")
}

func (b *builder) exportTimeout(field string, written *durationpb.Duration) time.Duration {
	timeout := cmp.Or(written.AsDuration(), defaultExportTimeout)
	if timeout < time.Millisecond {
		b.invalid(field, timeout.String(), "too short", "allow at least 1ms")
	}
	b.checkNotTooLong(field, timeout)
	return timeout
}

// headers never puts a value in a message, since it is often a credential.
func (b *builder) headers(path string, written []*mesh.MeshConfig_ExtensionProvider_HttpHeader) (headers []Pair) {
	for i, header := range written {
		field, name, value := fmt.Sprintf("%s[%d]", path, i), strings.ToLower(header.GetName()), header.GetValue()
		if !httpguts.ValidHeaderFieldName(name) || name == "host" || len(name) > maxHeaderBytes {
			b.invalid(field+".name", header.GetName(), "not a header that can be set", "use letters, digits and '-', and not host")
		}
		if variable := header.GetEnvName(); variable != "" {
			if value = os.Getenv(variable); value == "" {
				b.warn(field+".envName", variable, "is not set in this process, so the header is left out", "set it in the control plane's environment")
				continue
			}
		}
		if !httpguts.ValidHeaderFieldValue(value) || len(value) > maxHeaderBytes {
			b.invalid(field, name, fmt.Sprintf("its value has a control character, or more than %d bytes", maxHeaderBytes), "correct it")
		}
		headers = append(headers, Pair{name, value})
	}
	return headers
}
