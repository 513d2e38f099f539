package istiod

import (
	"regexp"
	"slices"
	"strings"
	"time"

	// These let packed messages be read field by field. One of any other type is compared as bytes.
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/clusters/dns/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/cors/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/fault/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/grpc_stats/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/grpc_web/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/set_filter_state/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/network/dns_resolver/cares/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/retry/host/previous_hosts/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/retry/priority/previous_priorities/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
)

// unheeded are the paths that decide nothing about traffic.
var unheeded = regexp.MustCompile(strings.Join([]string{
	// Names, statistics, logs and traces.
	`^((listener|chain|tcp|http|config|host)\.|routes\[\d+\]\.)?(name|stat_prefix|alt_stat_name|metadata|decorator|access_log|tracing|request_id_extension)\b`,
	`^filters\[grpc_stats\]`, `\.runtime_key$`,
	// How resources are fetched.
	`\.sds_config\.`, `^eds_cluster_config\.`,
	// How the listener was reached, which the probes have tried.
	`^listener\.(bind_to_port|use_original_dst|continue_on_listener_filters_timeout|listener_filters_timeout)$`,
}, "|"))

// defaults are values that mean the same as none, by the end of their path.
var defaults = map[string]string{
	"chain":                          "{}",
	"http.http2_protocol_options":    "{}",
	"filters[cors]":                  "{}", // until a route configures it
	"filters[fault]":                 "{}",
	"match.case_sensitive":           "true",
	"duration.max_stream_duration":   "0s",
	"[fault].abort.percentage":       "0%",
	"[fault].delay.percentage":       "0%",
	"filter_enabled.default_value":   "100%",
	"common_lb_config":               "{}",
	"common_http_protocol_options":   "{}",
	"config.http_protocol_options":   "{}", // HTTP/1.1, unless HTTP/2 is named beside it
	"tls_minimum_protocol_version":   "TLSv1_2",
	"tls_context.validation_context": "{}",
}

// shorter renames long paths, and those that have two names.
var shorter = strings.NewReplacer(
	"typed_extension_protocol_options[HttpProtocolOptions].", "",
	"cluster_type.typed_config.", "",
)

// simplify writes equivalent forms alike.
func (f facts) simplify() {
	for _, path := range sortedKeys(f, nil) {
		value := f[path]
		delete(f, path)
		if strings.HasSuffix(path, ".retry_on") {
			value = strings.Join(slices.Sorted(strings.SplitSeq(value, ",")), ",")
		}
		if interval, _ := time.ParseDuration(value); path == "cleanup_interval" && interval > 365*24*time.Hour {
			value = "never"
		}
		if !unheeded.MatchString(path) && !isDefault(path, value) {
			f[shorter.Replace(path)] = value
		}
		if attempts, ok := strings.CutSuffix(path, "retry_on"); ok && f[attempts+"retry_host_predicate[0].name"] == "" {
			delete(f, attempts+"host_selection_retry_max_attempts") // no host is ever turned down
		}
	}
	// istiod lists a peer's names without their types.
	names := f.take("tls.common_tls_context.combined_validation_context.default_validation_context")
	if names = slices.DeleteFunc(names, func(value string) bool { return value == "URI" || value == "DNS" || value == "{}" }); len(names) > 0 {
		f["tls.peers"] = strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " ")
	}
}

func isDefault(path, value string) bool {
	for suffix, usual := range defaults {
		if value == usual && strings.HasSuffix(path, suffix) {
			return true
		}
	}
	return false
}

// simplifyCluster drops the settings that a cluster of its type does not use.
func (f facts) simplifyCluster() {
	if f["cluster_type.name"] == "envoy.cluster.dns" {
		f["type"] = "STRICT_DNS"
		if f.take("all_addresses_in_single_endpoint") != nil {
			f["type"] = "LOGICAL_DNS"
		}
		delete(f, "cluster_type.name")
	}
	switch f["type"] {
	case "STATIC":
		delete(f, "type")
	case "ORIGINAL_DST":
		f.take("common_lb_config.")
	}
	if f["outlier_detection.split_external_local_origin_errors"] == "" {
		delete(f, "outlier_detection.enforcing_local_origin_success_rate")
	}
}
