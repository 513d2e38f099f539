package translate_test

import (
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// The golden files show only what a rule changes, so they miss what every sidecar has.
func TestSidecarDefaultsAreIstios(t *testing.T) {
	all := resources(t, load(t, services, harness.WriteFile(t, "web.yaml", `
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {clusterIP: 10.96.0.9, selector: {app: web}, ports: [{name: grpc-web, port: 8080}]}`)), proxy.Sidecar)

	for _, c := range []struct{ resource, setting string }{
		{"Cluster PassthroughCluster", "idleTimeout: 300s"},
		{"Cluster InboundPassthroughCluster", "idleTimeout: 300s"},
		{"Cluster inbound|8080||", "cleanupInterval: 315360000s"},
		{"Cluster outbound|443||api.example.com", "udpMaxQueries: 100"},
		{"Listener virtualOutbound", "maxConnectionsToAcceptPerSocketEvent: 1"},
		{"Listener virtualInbound", "maxConnectionsToAcceptPerSocketEvent: 1"},
		{"Listener virtualInbound", "grpcTimeoutHeaderMax: 0s"},
	} {
		if all[c.resource] == nil {
			t.Fatalf("there is no %s", c.resource)
		}
		if text := render(t, tree(t, all[c.resource])); !strings.Contains(text, c.setting) {
			t.Errorf("%s lacks %q:\n%s", c.resource, c.setting, text)
		}
	}
}
