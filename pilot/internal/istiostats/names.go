// Package istiostats defines Istio's standard metrics, and how they travel from Envoy to the agent.
//
// Stock Envoy counts requests and connections with its stats access logger. Every tag costs CPU and
// memory, so a statistic has just one: the few facts that vary, packed into a [Sample]. The agent
// expands it into Istio's labels when it is scraped. The proxy's own labels are added only there, so
// listeners hold nothing particular to a pod, and stay shared.
//
// Agents outlive control planes. They ignore a tag that they do not know, and further fields at the
// end of a [Workload]; no other change to these forms is safe.
package istiostats

// Scope is what the names of the statistics begin with, in Envoy and in a scrape.
const Scope = "istio"

// A Metric is the name of a standard metric, without the scope.
type Metric string

// The standard metrics that stock Envoy can count.
const (
	Requests         Metric = "requests_total"
	RequestDuration  Metric = "request_duration_milliseconds"
	RequestBytes     Metric = "request_bytes"
	ResponseBytes    Metric = "response_bytes"
	TCPOpened        Metric = "tcp_connections_opened_total"
	TCPClosed        Metric = "tcp_connections_closed_total"
	TCPSentBytes     Metric = "tcp_sent_bytes_total"
	TCPReceivedBytes Metric = "tcp_received_bytes_total"
)

// The tags of a statistic. All but the first carry a Telemetry's overrides.
const (
	SampleTag = "sample"
	// RemoveTag lists the labels to leave out, with spaces between them.
	RemoveTag = "remove"
	// SetTagPrefix stands before the name of a label that gets the tag's value.
	SetTagPrefix = "set_"
)

// Where clusters and endpoints have what the loggers read.
const (
	MetadataNamespace = "fairway"
	ServiceKey        = "service"  // of a cluster: a [Service]
	WorkloadKey       = "workload" // of an endpoint: a [Workload]
)
