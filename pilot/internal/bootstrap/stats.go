package bootstrap

import (
	"time"

	metricsv3 "github.com/envoyproxy/go-control-plane/envoy/config/metrics/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// evictionInterval is how long a series of the standard metrics stays without traffic. Peers come and
// go, and would fill the bound in the end. But a rate misses the first request of a series that returns.
const evictionInterval = 24 * time.Hour

// clusterStat matches what follows a cluster's name in the name of a statistic.
const clusterStat = `(?:[^.]*[_A-Z].*` + // no hostname has these characters
	`|(?:(?:external|canary|retry|default|grpc|ssl|http[123])\.)?[^.]+` +
	`|ssl\.(?:ciphers|curves|sigalgs|versions|certificate)\..*` +
	`|zone\.[^.]*\.[^.]*\.[^.]+)$`

const managerPrefix = `(((?:in|out)bound_[^_]+_\d+|[^.]+)\.)`

// statsConfig says which parts of a statistic's name become Prometheus labels. Envoy's own rules
// end a name at its first dot, and would make a metric of its own for each namespace and port.
func statsConfig() *metricsv3.StatsConfig {
	config := &metricsv3.StatsConfig{UseAllDefaultTags: wrapperspb.Bool(false)}
	for _, tag := range [][2]string{
		{"envoy.cluster_name", `^cluster\.(([^.]+(?:\.[^.]+)*?)\.)` + clusterStat},
		{"envoy.tcp_prefix", `^tcp\.((.+)\.)[^.]+$`},
		{"envoy.http_conn_manager_prefix", `^http\.` + managerPrefix},
		{"envoy.listener_http_prefix", `^listener\..+?\.http\.` + managerPrefix},
		{"envoy.rds_route_config", `^http\..+?\.rds\.((.+)\.)[^.]+$`},
	} {
		config.StatsTags = append(config.StatsTags, &metricsv3.TagSpecifier{TagName: tag[0], TagValue: &metricsv3.TagSpecifier_Regex{Regex: tag[1]}})
	}
	// A name alone asks for Envoy's rule.
	for _, name := range []string{
		"envoy.response_code", "envoy.response_code_class", "envoy.listener_address", "envoy.worker_id", "envoy.ssl_cipher",
	} {
		config.StatsTags = append(config.StatsTags, &metricsv3.TagSpecifier{TagName: name})
	}
	return config
}
