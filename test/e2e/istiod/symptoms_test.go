package istiod

import (
	"regexp"
	"slices"
	"strings"
)

// A symptom recognises the facts that one row of the table changes.
type symptom func(difference) bool

// symptoms are by the ID of their row. A row without one excuses nothing.
var symptoms = map[string]symptom{
	// For these hostnames the two may have different owners, and then all else follows.
	"entry-over-service":   ownership,
	"entry-beside-service": ownership,
	"entries-merge":        ownership,
	"reserved":             outbound(`.`, `.`),

	"port-protocols":        inbound(`inbound\|`, `inbound\||closed|waits`),
	"headless-by-address":   all(outbound(unknownHTTP, `^HTTP outbound`), toPod),
	"mixed-endpoints":       all(field(`^tls\.|^transport_socket_matcher`), func(d difference) bool { return d.ours.has("transport_socket_matcher") }),
	"grpc-web":              field(`^filters\[grpc_web\]`),
	"tcp-entry-beside-http": oneOf(outbound(unknownHTTP+`|^waits`, `^(HTTP|TCP) outbound`), field(`^use_downstream_protocol_config`)),
	"entry-addresses":       all(outbound(unknownHTTP, `^HTTP `), func(d difference) bool { return strings.HasPrefix(d.probe.name, "198.51.100.") }),
	"address-ranges":        all(outbound(`^TCP |closed`, `^(HTTP|TCP) `), toRange),
	"tls-by-name":           oneOf(all(outbound(`^TCP |closed`, `^TCP (outbound|missing)`), opens(withTLS)), outbound(`^TCP |closed`, `^waits`)),
	"dns-retry":             field(`^dns_failure_refresh_rate|\.query_(timeout_seconds|tries)$`),

	"second-virtual-service": outbound(`^(HTTP|TCP) `, `^(HTTP|TCP) `),
	"host-under-wildcard":    outbound(`^HTTP outbound\|\d+\|\|\*`, `^HTTP `),
	"destination-port":       findsMissingCluster,
	"alias-destination":      findsMissingCluster,
	"unmatched-tls":          outbound(`^TCP Passthrough|closed|waits`, `^TCP outbound`),
	"header-values":          field(`_headers_to_add\[\d+\]\.(header\.value|keep_empty_value)$`),
	"header-edits":           field(`_headers_to_(add|remove)|host_rewrite_literal$`),
	"match-spellings":        oneOf(field(`\.match\.headers`), outbound(`^HTTP .*;`, `^HTTP .*;`)),
	"redirect-port":          field(`port_redirect$`),

	"second-destination-rule": field(`^(lb_policy|connect_timeout)$`),
	"hashing":                 field(`retry_host_predicate|host_selection_retry_max_attempts$|maximum_ring_size$|\.hash_policy\[`),
	"locality-weights":        field(`locality_weighted_lb_config$`),
	"failure-percentage":      field(`failure_percentage|always_eject_one_host$`),
	"http2-settings":          field(`^(explicit_http_config|use_downstream_protocol_config)\.|alpn_protocols$`),
	"tcp-limits":              field(`^tcp\.(idle_timeout|max_downstream_connection_duration)$`),
	"retry-budget":            field(`\.retry_budget\.`),
	"tls-origination":         all(field(`^tls\.(sni|peers|auto_sni_san_validation)$|auto_san_validation$`), originatesTLS),

	"port-without-tls": all(field(`^(endpoints\[|tls\.)`), func(d difference) bool { return !d.theirs.has("tls.") }),
	"workload-mtls":    all(field(`^(endpoints\[|tls\.)`), func(d difference) bool { return d.cluster != "" && d.theirs.has("tls.") != d.ours.has("tls.") }),
	"inbound-pool":     func(d difference) bool { return strings.HasPrefix(d.cluster, "inbound|") && d.field != "application" },
	"egress-ports":     oneOf(outbound(`.`, `.`), field(`ignore_port_in_host_matching$`)),
	"empty-header":     field(`^policies\[.*"user":""`),

	// Istio's own Envoy announces HTTP with a filter. Fairway does so in the cluster, and takes it back for TCP.
	"stock-envoy": oneOf(announcesHTTP, field(`^filters\[set_filter_state\]\.on_new_connection`)),
	"mesh-tls": oneOf(
		all(inbound(`^closed`, `^mutual TLS, HTTP`), opens(withTLS)),
		all(field(`cipher_suites$|alpn_protocols$`), func(d difference) bool { return d.probe.inbound }),
		func(d difference) bool {
			return d.field == "tls.peers" && d.istiod == "" && strings.HasSuffix(d.fairway, "/")
		},
	),
	"upgrades": field(`^http\.(upgrade_configs\[1\]|http_protocol_options\.ignore_http_11_upgrade|http2_protocol_options\.allow_connect)`),
	"server-first": oneOf(
		all(inbound(`^waits`, `^TCP |^closed`), opens(withNothing)),
		field(`on_downstream_tls_handshake|^tcp\.(upstream_connect_mode|max_early_data_bytes)$`),
	),
	"udp-ports": inbound(`TCP inbound\|7003\|`, `InboundPassthrough|waits`),
}

const unknownHTTP = `^HTTP (PassthroughCluster|502)$`

func all(parts ...symptom) symptom {
	return func(d difference) bool { return every(parts, func(s symptom) bool { return s(d) }) }
}

func oneOf(parts ...symptom) symptom {
	return func(d difference) bool { return slices.ContainsFunc(parts, func(s symptom) bool { return s(d) }) }
}

func field(pattern string) symptom {
	expr := regexp.MustCompile(pattern)
	return func(d difference) bool { return expr.MatchString(d.field) }
}

// outcomes recognises a probe that goes to one place with istiod and to another with Fairway.
func outcomes(isInbound bool, istiod, fairway string) symptom {
	theirs, ours := regexp.MustCompile(istiod), regexp.MustCompile(fairway)
	return func(d difference) bool {
		return d.field == outcomeField && d.probe.inbound == isInbound && theirs.MatchString(d.istiod) && ours.MatchString(d.fairway)
	}
}

func inbound(istiod, fairway string) symptom  { return outcomes(true, istiod, fairway) }
func outbound(istiod, fairway string) symptom { return outcomes(false, istiod, fairway) }

func opens(how opening) symptom { return func(d difference) bool { return d.probe.opens == how } }

var ownership = oneOf(outbound(`.`, `.`), field(`^(endpoints\[|tls\.)`))

func toPod(d difference) bool {
	return slices.ContainsFunc(pods, func(p pod) bool { return p.ip == d.probe.to.Addr().String() })
}

// toRange relies on the meshes, which take their ranges from one network.
func toRange(d difference) bool { return strings.HasPrefix(d.probe.to.Addr().String(), "203.0.113.") }

// findsMissingCluster recognises outcomes that are equal but for the clusters that istiod lacks.
func findsMissingCluster(d difference) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(d.istiod), missingCluster, `[^ ;]+`)
	return d.field == outcomeField && wholeMatch(pattern, d.fairway)
}

func originatesTLS(d difference) bool { return !strings.HasPrefix(d.ours["tls.sni"], "outbound_") }

func announcesHTTP(d difference) bool {
	announced, rest, _ := strings.Cut(d.fairway, ",")
	return strings.HasSuffix(d.field, "alpn_protocols") && strings.HasPrefix(announced, "istio-") && rest == d.istiod
}
