package meshconfig

import (
	"encoding/json"
	"fmt"

	mesh "istio.io/api/mesh/v1alpha1"

	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/registry"
)

// A Signal is something that a proxy reports.
type Signal string

// The signals.
const (
	Metrics    Signal = "metrics"
	AccessLogs Signal = "access logs"
	Traces     Signal = "traces"
)

// Takes reports whether the provider, which may be nil, is one for a signal.
func (p *Provider) Takes(signal Signal) bool {
	switch {
	case p == nil:
		return false
	case signal == Metrics:
		return p.Prometheus
	case signal == AccessLogs:
		return p.FileLog != nil || p.OTelLog != nil
	}
	return p.OTelTracer != nil || p.Zipkin != nil
}

// CheckProvider returns the problem of naming a provider for a signal. The caller fills in the field.
func (c *Config) CheckProvider(name string, signal Signal) (problem registry.Problem, found bool) {
	p := c.Provider(name)
	if p.Takes(signal) {
		return problem, false
	}
	problem = registry.Problem{Severity: registry.Unsupported, Value: name}
	if p != nil {
		problem.Reason, problem.Remedy = fmt.Sprintf("this provider takes no %s, so none are sent to it", signal), "name another, or mend it in the mesh config"
		return problem, true
	}
	problem.Reason, problem.Remedy = "the mesh config has no such provider, so nothing is sent to it", "add it to extensionProviders"
	var names []string
	for _, other := range c.Providers {
		if other.Takes(signal) {
			names = append(names, other.Name)
		}
	}
	if near := spelling.Near(name, names); len(near) > 0 {
		problem.Remedy = fmt.Sprintf("did you mean %q?", near[0])
	}
	return problem, true
}

// DefaultProviders name those that apply where no Telemetry names any.
type DefaultProviders struct{ Metrics, AccessLogs, Traces []string }

// presence has the fields whose empty value differs from their default. Protobuf cannot tell the two apart.
type presence struct {
	EnableTracing    *bool
	DefaultProviders struct{ Metrics []string }
}

func (b *builder) telemetry(m *mesh.MeshConfig, document []byte) {
	var present presence
	_ = json.Unmarshal(document, &present) // the message has been decoded from the same text
	b.providers(m)
	b.defaultProviders(m.GetDefaultProviders(), present)
	b.tracing(m)
	if present.EnableTracing != nil && !*present.EnableTracing {
		b.Tracing.Tracer = nil
	}
	b.NoPrometheusMerge = m.GetEnablePrometheusMerge() != nil && !m.GetEnablePrometheusMerge().GetValue()
}

func (b *builder) defaultProviders(written *mesh.MeshConfig_DefaultProviders, present presence) {
	read := func(field string, names []string, signal Signal) []string {
		for i, name := range names {
			if problem, found := b.CheckProvider(name, signal); found {
				problem.Field = fmt.Sprintf("defaultProviders.%s[%d]", field, i)
				b.Problems = append(b.Problems, problem)
			}
		}
		return names
	}
	b.DefaultProviders.AccessLogs = read("accessLogging", written.GetAccessLogging(), AccessLogs)
	b.DefaultProviders.Traces = read("tracing", written.GetTracing(), Traces)
	if len(b.DefaultProviders.Traces) > 1 {
		b.unsupported("defaultProviders.tracing[1]", "a proxy has one tracer, so only the first is used")
	}
	if len(written.GetMetrics()) > 0 || present.DefaultProviders.Metrics != nil {
		b.DefaultProviders.Metrics = read("metrics", written.GetMetrics(), Metrics)
	}
}
