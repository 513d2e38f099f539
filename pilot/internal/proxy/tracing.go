package proxy

import (
	"strconv"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/brief"
)

// Tracing is what a workload says about its own spans.
type Tracing struct {
	ServiceName string   // empty for the default
	Sampling    *float64 // in percent; nil leaves it to the mesh config
	// InEnvironment says that Envoy's environment names the workload, so its listeners need not.
	InEnvironment bool
}

// The variables in which an Envoy with [Tracing.InEnvironment] finds what it is.
const (
	ResourceAttributesEnv = "OTEL_RESOURCE_ATTRIBUTES"
	CanonicalServiceEnv   = "CANONICAL_SERVICE"
	CanonicalRevisionEnv  = "CANONICAL_REVISION"
	NamespaceEnv          = "POD_NAMESPACE"
)

const (
	keyTraceSampling    = "FAIRWAY_TRACE_SAMPLING"
	keyTraceEnvironment = "FAIRWAY_TRACE_ENVIRONMENT"
)

func (n *Node) readTracing(node *corev3.Node) {
	meta := metadata(node.GetMetadata().GetFields())
	n.Tracing.InEnvironment = meta.flag(keyTraceEnvironment)
	if name := node.GetCluster(); name != n.ServiceName() {
		n.Tracing.ServiceName = brief.Text(name, maxServiceNameBytes)
	}
	if percent, err := strconv.ParseFloat(meta.text(keyTraceSampling), 64); err == nil && percent >= 0 && percent <= 100 {
		n.Tracing.Sampling = &percent
	}
}

func (t Tracing) write(meta metadata) {
	if t.InEnvironment {
		meta[keyTraceEnvironment] = structpb.NewStringValue("true")
	}
	if t.Sampling != nil {
		meta[keyTraceSampling] = structpb.NewStringValue(strconv.FormatFloat(*t.Sampling, 'g', -1, 64))
	}
}
