package listener

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry"
)

func TestUnknownHostsAreToldTheAttempt(t *testing.T) {
	if !UnknownHost(false).GetIncludeRequestAttemptCount() {
		t.Error("x-envoy-attempt-count is not sent")
	}
}

func TestInboundGRPCIsNeverRetried(t *testing.T) {
	b := NewBuilder(meshconfig.Default("istio-system", "cluster.local"))
	for protocol, want := range map[registry.Protocol]bool{registry.ProtocolHTTP: true, registry.ProtocolGRPC: false, registry.ProtocolGRPCWeb: false} {
		port := Port{Inbound: cluster.Inbound{Port: 8080, Protocol: protocol}, Socket: Loopback(proxy.Families{IPv4: true}, 8080)}
		wire, err := proto.Marshal(b.Inbound(Server{Families: proxy.Families{IPv4: true}}, []Port{port}, false)[0])
		if got := bytes.Contains(wire, []byte("reset-before-request")); err != nil || got != want {
			t.Errorf("%s: retries %t, want %t (%v)", protocol, got, want, err)
		}
	}
}
