package proxysettings

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	mesh "istio.io/api/mesh/v1alpha1"
	networking "istio.io/api/networking/v1beta1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
)

// implemented includes the fields that ask for what is always so: the application waits for the
// sidecar, and a Telemetry's tags need no declaring.
var implemented = []string{
	"concurrency", "terminationDrainDuration", "drainDuration", "gatewayTopology", "tracing", "serviceCluster", "tracingServiceName",
	"proxyStatsMatcher", "proxyMetadata", "holdApplicationUntilProxyStarts", "extraStatTags",
}

const (
	maxConcurrency = 1024
	maxDrain       = 365 * 24 * time.Hour
)

// A reader leaves out each field that has a problem.
type reader struct {
	Settings
	path     string
	problems []registry.Problem
}

// Parse reads the YAML of a pod's annotation.
func Parse(text string) (Settings, []registry.Problem, error) {
	documents, err := manifest.Parse("line", []byte(text))
	if err != nil {
		return Settings{}, nil, err
	}
	var written mesh.ProxyConfig
	var unreadable []registry.Problem
	for _, document := range documents {
		unreadable = append(unreadable, kinds.DecodeMessage(document.JSON, &written, "")...)
	}
	settings, problems := Read(&written, "")
	return settings, append(unreadable, problems...), nil
}

// Read reads the message at a path.
func Read(written *mesh.ProxyConfig, path string) (Settings, []registry.Problem) {
	r := reader{path: path}
	r.concurrency(written.GetConcurrency())
	r.TerminationDrain = r.drain("terminationDrainDuration", written.GetTerminationDrainDuration(), 0)
	r.ListenerDrain = r.drain("drainDuration", written.GetDrainDuration(), time.Second)
	if topology := written.GetGatewayTopology(); topology != nil {
		r.TrustedProxies = new(topology.GetNumTrustedProxies())
	}
	r.sampling(written.GetTracing().GetSampling())
	r.naming(written)
	r.stats(written.GetProxyStatsMatcher())
	r.environment("proxyMetadata", written.GetProxyMetadata())
	for _, name := range otherFields(written, implemented...) {
		r.unimplemented(name)
	}
	for _, name := range otherFields(written.GetGatewayTopology(), "numTrustedProxies") {
		r.unimplemented("gatewayTopology." + name)
	}
	for _, name := range otherFields(written.GetTracing(), "sampling") {
		r.unsupported("tracing."+name, "is not implemented for one workload, so it has no effect", "use a Telemetry that selects the workload")
	}
	return r.Settings, r.problems
}

// ReadObject reads the spec of a ProxyConfig.
func ReadObject(written *networking.ProxyConfig) (Settings, []registry.Problem) {
	r := reader{path: "spec"}
	r.concurrency(written.GetConcurrency())
	r.environment("environmentVariables", written.GetEnvironmentVariables())
	if written.GetImage() != nil {
		r.unsupported("image", "is not implemented and has no effect", "choose Envoy's image in the chart, or by the annotation sidecar.istio.io/proxyImage")
	}
	return r.Settings, r.problems
}

func (r *reader) concurrency(written *wrapperspb.Int32Value) {
	if threads := written.GetValue(); threads < 0 || threads > maxConcurrency {
		r.invalid("concurrency", fmt.Sprint(threads), "out of range", fmt.Sprintf("use a number from 0 to %d", maxConcurrency))
	} else if written != nil {
		r.Concurrency = &threads
	}
}

func (r *reader) drain(field string, written *durationpb.Duration, least time.Duration) *time.Duration {
	if written == nil {
		return nil
	}
	length := written.AsDuration()
	if length < least || length > maxDrain {
		r.invalid(field, length.String(), "out of range", fmt.Sprintf("use %s or more, up to a year", least))
		return nil
	}
	return &length
}

func (r *reader) sampling(percent float64) {
	if percent > 0 && percent <= 100 {
		r.TraceSampling = &percent
	} else if percent != 0 {
		r.invalid("tracing.sampling", fmt.Sprint(percent), "out of range", "use a number from 0 to 100")
	}
}

func (r *reader) naming(written *mesh.ProxyConfig) {
	switch name := written.GetServiceCluster(); {
	case written.GetClusterName() == nil:
	case name == "" || name == "istio-proxy": // Istio's default, which stands for the default rule
		r.Naming.Rule = proxy.NamingRule(written.GetTracingServiceName().String())
		if !slices.Contains(proxy.NamingRules, r.Naming.Rule) {
			r.invalid("tracingServiceName", string(r.Naming.Rule), "not a value of this field", "write the value's name")
			r.Naming.Rule = ""
		}
	default:
		if err := proxy.CheckServiceName(name); err != nil {
			r.invalid("serviceCluster", "", err.Error(), "choose another name")
		} else {
			r.Naming.ServiceCluster = name
		}
	}
}

func (r *reader) stats(written *mesh.ProxyConfig_ProxyStatsMatcher) {
	if written == nil {
		return
	}
	r.Stats = &proxy.StatsMatcher{Prefixes: written.GetInclusionPrefixes(), Suffixes: written.GetInclusionSuffixes()}
	for i, pattern := range written.GetInclusionRegexps() {
		if _, err := regexp.Compile(pattern); err != nil {
			r.invalid(fmt.Sprintf("proxyStatsMatcher.inclusionRegexps[%d]", i), pattern, "not a regular expression", "write it in RE2's syntax")
		} else {
			r.Stats.Regexps = append(r.Stats.Regexps, pattern)
		}
	}
}

// otherFields returns the sorted names of those that are set, but not among the known ones.
func otherFields(m proto.Message, known ...string) (names []string) {
	m.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		if !slices.Contains(known, field.JSONName()) {
			names = append(names, field.JSONName())
		}
		return true
	})
	slices.SortFunc(names, cmp.Compare)
	return names
}

func (r *reader) report(field string, problem registry.Problem) {
	problem.Field = field
	if r.path != "" {
		problem.Field = r.path + "." + field
	}
	r.problems = append(r.problems, problem)
}

func (r *reader) invalid(field, value, reason, remedy string) {
	r.report(field, registry.Problem{Severity: registry.Invalid, Value: value, Reason: reason, Remedy: remedy})
}

func (r *reader) unsupported(field, reason, remedy string) {
	r.report(field, registry.Problem{Severity: registry.Unsupported, Reason: reason, Remedy: remedy})
}

func (r *reader) unimplemented(field string) {
	r.unsupported(field, "is not implemented and has no effect", "remove it")
}
