package xds_test

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	grpcxds "google.golang.org/grpc/xds"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/xds"
)

func TestGRPCLosesNoCallToAClusterThatIsBeingRemoved(t *testing.T) {
	f := serveOnLoopback(t, xds.Options{AckTimeout: time.Hour})
	var newest atomic.Pointer[string]
	serve := func(name string) {
		newest.Store(&name)
		backend := harness.StartBackend(t, harness.BackendOptions{Name: name, Protocol: echo.GRPC})
		f.publish(with(xds.Snapshot{}, apiListener("service", "r"), route("r", name), cluster(name, 0), endpointsAt(name, backend.Address)))
	}
	resolver, err := grpcxds.NewXDSResolverWithConfigForTesting(fmt.Appendf(nil,
		`{"node": {"id": "grpc"}, "xds_servers": [{"server_uri": %q, "channel_creds": [{"type": "insecure"}]}]}`, f.address))
	must(t, err)
	conn, err := grpc.NewClient("xds:///service", grpc.WithResolvers(resolver), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer conn.Close()

	serve("first")
	load := harness.StartLoad(t, func(ctx context.Context) (echo.Reply, error) {
		for {
			// grpc-go applies a route a moment before its balancer knows the new cluster.
			reply, err := echo.CallGRPC(conn)(ctx)
			if status.Convert(err).Message() != fmt.Sprintf(`unknown cluster selected for RPC: "cluster:%s"`, *newest.Load()) {
				return reply, err
			}
		}
	})
	for i := range 5 {
		name := "next-" + strconv.Itoa(i)
		serve(name)
		load.AwaitBackend(t, name)
		f.awaitSynced(t)
	}
	load.StopWithoutLoss(t)
	f.wantMetric("fairway_xds_nacks_total", "", 0)
}
