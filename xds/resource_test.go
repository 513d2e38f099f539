package xds_test

import (
	"net"
	"strings"
	"testing"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestVersionIsAHashOfTheContent(t *testing.T) {
	// Replicas of different releases must agree, or every upgrade resends everything.
	if got, want := text("name", "value").Version(), "glZxb76c_O0gyAWDx8beAg"; got != want {
		t.Errorf("version = %q, want %q", got, want)
	}
	if !cluster("a", 0).Equal(cluster("a", 0)) || cluster("a", 0).Equal(cluster("a", 1)) || cluster("a", 0).Equal(nil) {
		t.Error("Equal does not follow the content")
	}
}

func TestUnencodableMessageIsAnError(t *testing.T) {
	if _, err := xds.Encode("broken", wrapperspb.String("\xff")); err == nil || !strings.Contains(err.Error(), "broken") {
		t.Errorf("error = %v, want one that names the resource", err)
	}
}

func assembledRoute(t testing.TB, domains ...string) *xds.Resource {
	messages := []*routev3.RouteConfiguration{{Name: "r"}}
	for _, domain := range domains {
		messages = append(messages, &routev3.RouteConfiguration{VirtualHosts: []*routev3.VirtualHost{virtualHost(domain, "c")}})
	}
	var parts []*xds.Part
	for _, m := range messages {
		part, err := xds.EncodePart(m)
		must(t, err)
		parts = append(parts, part)
	}
	return xds.Assemble(rds, "r", parts)
}

func TestAssembledResourceArrivesAsTheWholeMessage(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		f.put(assembledRoute(t, "x", "y"), route("plain", "c"))
		options := f.options(variant)
		options.Subscribe = map[string][]string{rds: {"r", "plain"}, cds: nil}
		held := xdstest.Fetch(t, options)
		must(t, held.Diff(xdstest.ConfigOf(f.latest())))

		var got routev3.RouteConfiguration
		held.Decode(t, "r", &got)
		want := &routev3.RouteConfiguration{Name: "r", VirtualHosts: []*routev3.VirtualHost{virtualHost("x", "c"), virtualHost("y", "c")}}
		if !proto.Equal(&got, want) {
			t.Errorf("received %v, want %v", &got, want)
		}
	})
	if !assembledRoute(t, "x", "y").Equal(assembledRoute(t, "x", "y")) || assembledRoute(t, "x", "y").Equal(assembledRoute(t, "y", "x")) {
		t.Error("the version does not follow the parts and their order")
	}
}

func TestEditThatChangesNothingKeepsTheSet(t *testing.T) {
	set := xds.Set{}.With(text("a", "1"), text("b", "1"))
	if set.With(text("a", "1")) != set || set.Without("absent") != set {
		t.Error("got another set, which costs every stream a comparison")
	}
	snapshot := xds.Snapshot{}.With(textType, set)
	if changed := snapshot.With(textType, set.Without("a")); changed.Equal(snapshot) || snapshot.Get(textType).Len() != 2 {
		t.Error("an edit was lost, or reached the original")
	}
}

func TestOtherServicesShareTheServer(t *testing.T) {
	server := grpc.NewServer(xds.NewServer(nil, xds.Options{}).ServerOptions()...)
	healthv1.RegisterHealthServer(server, health.NewServer())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer conn.Close()
	reply, err := healthv1.NewHealthClient(conn).Check(t.Context(), &healthv1.HealthCheckRequest{})
	if reply.GetStatus() != healthv1.HealthCheckResponse_SERVING {
		t.Errorf("reply = %v, %v", reply, err)
	}
}
