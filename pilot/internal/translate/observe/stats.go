package observe

import (
	"fmt"
	"slices"
	"strings"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	datav3 "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"
	celv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/filters/cel/v3"
	statsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/stats/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"
	telemetryv1 "istio.io/api/telemetry/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/telemetry"
	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

const (
	// maxCounters bounds a proxy's series. Each takes about 10 KB with its three histograms.
	maxCounters = 5000
	// maxTagBytes cuts the value of a tag that a Telemetry sets, which may come from a request.
	maxTagBytes = 256
)

// statsScope is one for all listeners, so a series outlives the listener that first counted it.
var statsScope = &typev3.Scope{
	Prefix: istiostats.Scope, SharingName: istiostats.Scope, EnableEviction: true,
	MaxCounters: wrapperspb.UInt32(maxCounters), MaxHistograms: wrapperspb.UInt32(3 * maxCounters),
}

// A standardMetric says how Envoy counts one.
type standardMetric struct {
	name     istiostats.Metric
	selector telemetry.Metric
	value    string                        // empty for one each time
	unit     statsv3.Config_Histogram_Unit // unspecified for a counter
}

var (
	requestMetrics = []standardMetric{
		{name: istiostats.Requests, selector: telemetryv1.MetricSelector_REQUEST_COUNT},
		{istiostats.RequestDuration, telemetryv1.MetricSelector_REQUEST_DURATION, "%DURATION%", statsv3.Config_Histogram_Milliseconds},
		{istiostats.RequestBytes, telemetryv1.MetricSelector_REQUEST_SIZE, "%DOWNSTREAM_WIRE_BYTES_RECEIVED%", statsv3.Config_Histogram_Bytes},
		{istiostats.ResponseBytes, telemetryv1.MetricSelector_RESPONSE_SIZE, "%DOWNSTREAM_WIRE_BYTES_SENT%", statsv3.Config_Histogram_Bytes},
	}
	openMetrics  = []standardMetric{{name: istiostats.TCPOpened, selector: telemetryv1.MetricSelector_TCP_OPENED_CONNECTIONS}}
	closeMetrics = []standardMetric{
		{name: istiostats.TCPClosed, selector: telemetryv1.MetricSelector_TCP_CLOSED_CONNECTIONS},
		// Envoy has only a connection's totals, so its bytes cannot be counted before it ends.
		{name: istiostats.TCPSentBytes, selector: telemetryv1.MetricSelector_TCP_SENT_BYTES, value: "%BYTES_SENT%"},
		{name: istiostats.TCPReceivedBytes, selector: telemetryv1.MetricSelector_TCP_RECEIVED_BYTES, value: "%BYTES_RECEIVED%"},
	}
)

// connectionSample returns the operators that describe a connection. None reads what a client sends,
// be it a header or the name in its TLS handshake.
func connectionSample(side telemetry.Side) istiostats.Sample {
	sample := istiostats.Sample{
		Cluster: "%UPSTREAM_CLUSTER_RAW%", Flags: "%RESPONSE_FLAGS%",
		Service: "%CLUSTER_METADATA(" + istiostats.MetadataNamespace + ":" + istiostats.ServiceKey + ")%",
	}
	if side == telemetry.Server {
		sample.Reporter, sample.Principal, sample.Subject = istiostats.Destination, "%DOWNSTREAM_PEER_URI_SAN%", "%DOWNSTREAM_PEER_SUBJECT%"
		return sample
	}
	sample.Endpoint = "%UPSTREAM_METADATA(" + istiostats.MetadataNamespace + ":" + istiostats.WorkloadKey + ")%"
	if side == telemetry.Waypoint { // its callers all come through a tunnel
		sample.Reporter = istiostats.Waypoint
		return sample
	}
	// The subject is for a headless Service or a pod's own address, which have no endpoints.
	sample.Reporter, sample.Principal, sample.Subject = istiostats.Source, "%UPSTREAM_PEER_URI_SAN%", "%UPSTREAM_PEER_SUBJECT%"
	return sample
}

// addStats adds the loggers that count the standard metrics, after all others.
func (t *Telemetry) addStats(connection istiostats.Sample) {
	if t.Metrics.Disabled {
		return
	}
	request := connection
	request.Code, request.GRPCStatus = "%RESPONSE_CODE%", "%GRPC_STATUS_NUMBER%"
	t.HTTPLogs = slices.Concat(t.HTTPLogs, t.statsLogs(requestMetrics, request, nil))
	t.TCPLogs = slices.Concat(t.TCPLogs, t.statsLogs(closeMetrics, connection, nil))

	// This one has Envoy log a connection twice, and the first time concerns no other logger.
	if opened := t.statsLogs(openMetrics, connection, onceOpened(t.Side)); len(opened) > 0 {
		t.TCPLogs, t.LogsOnConnect = slices.Concat(atEnd(t.TCPLogs), opened), true
	}
}

// CountsCallers reports whether a connection is counted under its caller's name as soon as it reaches the server.
func (t *Telemetry) CountsCallers() bool { return t.LogsOnConnect && t.Side == telemetry.Server }

// statsLogs returns a logger for those of some metrics that are enabled, or none.
func (t *Telemetry) statsLogs(metrics []standardMetric, sample istiostats.Sample, filter *accesslogv3.AccessLogFilter) []*accesslogv3.AccessLog {
	config := &statsv3.Config{StatsScope: statsScope}
	for _, m := range metrics {
		override := t.Metrics.Of(m.selector)
		stat := &statsv3.Config_Stat{Name: string(m.name), Tags: statTags(sample, override)}
		switch {
		case override.Disabled:
		case m.unit != statsv3.Config_Histogram_Unspecified:
			config.Histograms = append(config.Histograms, &statsv3.Config_Histogram{Stat: stat, Unit: m.unit, ValueFormat: m.value})
		case m.value != "":
			config.Counters = append(config.Counters, &statsv3.Config_Counter{Stat: stat, ValueFormat: m.value})
		default:
			config.Counters = append(config.Counters, &statsv3.Config_Counter{Stat: stat, ValueFixed: wrapperspb.UInt64(1)})
		}
	}
	if len(config.Counters)+len(config.Histograms) == 0 {
		return nil
	}
	log := logger("envoy.access_loggers.stats", config)
	log.Filter = filter
	return []*accesslogv3.AccessLog{log}
}

// statTags carry the overrides to the agent, which knows no Telemetry.
func statTags(sample istiostats.Sample, override telemetry.MetricOverride) []*statsv3.Config_Tag {
	tags := []*statsv3.Config_Tag{{Name: istiostats.SampleTag, ValueFormat: sample.String()}}
	var removed []string
	for tag := range override.Tags.All() {
		if tag.Remove {
			removed = append(removed, tag.Name)
		} else {
			tags = append(tags, &statsv3.Config_Tag{Name: istiostats.SetTagPrefix + tag.Name, ValueFormat: fmt.Sprintf("%%CEL(%s):%d%%", tag.Expression(), maxTagBytes)})
		}
	}
	if len(removed) > 0 {
		tags = append(tags, &statsv3.Config_Tag{Name: istiostats.RemoveTag, ValueFormat: strings.Join(removed, " ")})
	}
	return tags
}

// onceOpened passes each connection once: when its server accepts it or, if none does, when it ends.
// So the connections that are open are those opened less those closed.
func onceOpened(side telemetry.Side) *accesslogv3.AccessLogFilter {
	filters := []*accesslogv3.AccessLogFilter{
		logType(datav3.AccessLogType_TcpUpstreamConnected),
		{FilterSpecifier: &accesslogv3.AccessLogFilter_ResponseFlagFilter{
			ResponseFlagFilter: &accesslogv3.ResponseFlagFilter{Flags: []string{"UH", "UF", "UO", "NR", "NC"}},
		}},
	}
	// A policy's refusal has no flag. An expression takes memory in each listener, of which a sidecar
	// has one for every TCP Service that it may call, and those enforce no policy.
	if side != telemetry.Client {
		filters = append(filters, &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_ExtensionFilter{ExtensionFilter: &accesslogv3.ExtensionFilter{
			Name:       "envoy.access_loggers.extension_filters.cel",
			ConfigType: &accesslogv3.ExtensionFilter_TypedConfig{TypedConfig: typed.Any(&celv3.ExpressionFilter{Expression: "!has(upstream.address)"})},
		}}})
	}
	return &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_OrFilter{OrFilter: &accesslogv3.OrFilter{Filters: filters}}}
}

// atEnd returns copies of loggers that see a connection only when it ends.
func atEnd(logs []*accesslogv3.AccessLog) (limited []*accesslogv3.AccessLog) {
	for _, log := range logs {
		filter := logType(datav3.AccessLogType_TcpConnectionEnd)
		if log.GetFilter() != nil {
			both := &accesslogv3.AndFilter{Filters: []*accesslogv3.AccessLogFilter{filter, log.GetFilter()}}
			filter = &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_AndFilter{AndFilter: both}}
		}
		limited = append(limited, &accesslogv3.AccessLog{Name: log.GetName(), ConfigType: log.GetConfigType(), Filter: filter})
	}
	return limited
}

func logType(only datav3.AccessLogType) *accesslogv3.AccessLogFilter {
	return &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_LogTypeFilter{
		LogTypeFilter: &accesslogv3.LogTypeFilter{Types: []datav3.AccessLogType{only}},
	}}
}
