package served

import (
	"strings"
	"testing"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/fairway-mesh/fairway/xds"
)

// Fairway serves none of this today. If it comes to, explain must not take it for harmless.
func TestWhatIsNotEvaluatedIsUnknown(t *testing.T) {
	const prefix = "type.googleapis.com/envoy.extensions.filters."
	manager := func(match, filters string) string {
		return `"filterChains": [{"filters": [{"typedConfig": {"@type": "` + prefix + `network.http_connection_manager.v3.HttpConnectionManager",
			"routeConfig": {"virtualHosts": [{"domains": ["*"], "routes": [{"match": ` + match + `, "directResponse": {"status": 200}}]}]},
			"httpFilters": [` + filters + `{"name": "envoy.filters.http.router"}]}}]}]`
	}
	for want, fields := range map[string]string{
		"listener filter proxy_protocol": `"listenerFilters": [{"name": "proxy_protocol"}]`,
		"the matcher":                    `"filterChainMatcher": {}`,
		"network filter redis":           `"filterChains": [{"filters": [{"name": "redis"}]}]`,
		"HTTP filter lua":                manager(`{"prefix": "/"}`, `{"name": "envoy.filters.http.lua"},`),
		"a kind of route match":          manager(`{"prefix": "/", "grpc": {}}`, ""),
	} {
		l := new(listenerv3.Listener)
		if err := protojson.Unmarshal([]byte("{"+fields+"}"), l); err != nil {
			t.Fatal(err)
		}
		resource, err := xds.Encode("l", l)
		if err != nil {
			t.Fatal(err)
		}
		envoy := Envoy{Config: Config{xds.Snapshot{}.With(xds.ListenerType, xds.Set{}.With(resource))}}
		exits := envoy.Accept("l", Stream{Port: 80, Request: &Request{Headers: map[string]string{AuthorityHeader: "a", PathHeader: "/"}}})
		if end := exits[0].End; len(exits) != 1 || end.Verdict != Unknown || !strings.Contains(end.Reason, want) {
			t.Errorf("%s: got %+v", want, end)
		}
	}
}
