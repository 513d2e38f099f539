package xds_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestRequestOverALimitIsRefused(t *testing.T) {
	const mebibyte = 1 << 20
	for name, c := range map[string]struct {
		request func() xdstest.Request
		code    codes.Code
		limit   string
	}{
		"size": {func() xdstest.Request {
			return xdstest.Request{TypeURL: rds, Names: []string{strings.Repeat("n", 32*mebibyte)}}
		}, codes.ResourceExhausted, strconv.Itoa(32 * mebibyte)},
		"node": {func() xdstest.Request {
			return xdstest.Request{TypeURL: cds, Node: &corev3.Node{Id: strings.Repeat("n", mebibyte)}}
		}, codes.InvalidArgument, strconv.Itoa(mebibyte)},
		"type URL": {func() xdstest.Request {
			return xdstest.Request{TypeURL: strings.Repeat("t", 257)}
		}, codes.InvalidArgument, "256 bytes"},
		"names": {func() xdstest.Request {
			return xdstest.Request{TypeURL: rds, Names: make([]string, 500_001)}
		}, codes.ResourceExhausted, "500000 names"},
	} {
		t.Run(name, func(t *testing.T) {
			bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
				s := f.open(variant)
				s.send(c.request())
				s.expectEnd(c.code, c.limit)
			})
		})
	}
}

func TestSeventeenthTypeIsRefused(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.publish(xds.Snapshot{})
		s := f.open(xds.Delta)
		for i := range 16 {
			s.subscribe(strconv.Itoa(i))
			s.expect(strconv.Itoa(i))
		}
		s.subscribe("one more")
		s.expectEnd(codes.ResourceExhausted, "16 resource types")
	})
}

func bulkyName(i int) string { return strconv.Itoa(i) + strings.Repeat("n", 12<<20) }

func TestNamesThatAddUpToOverTheLimitAreRefused(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.publish(xds.Snapshot{})
		s := f.open(xds.Delta)
		for i := range 3 {
			s.send(xdstest.Request{TypeURL: rds, Names: []string{bulkyName(i)}})
		}
		s.expectEnd(codes.ResourceExhausted, "32 MiB of names")
	})
}

func TestNamesThatAwaitAnAnswerCountTowardsTheLimit(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.publish(routedTo("a"))
		s := f.open(xds.Delta)
		s.subscribe(cds) // while this has no reply, listeners are not answered
		s.subscribe(lds)
		for i := range 3 {
			s.send(xdstest.Request{TypeURL: lds, Names: []string{bulkyName(i)}, Unsubscribe: []string{bulkyName(i)}})
		}
		s.expectEnd(codes.ResourceExhausted, "32 MiB of names")
	})
}

func TestOldestUnansweredResponsesAreForgotten(t *testing.T) {
	for name, c := range map[string]struct {
		responses int
		name      string
	}{"by number": {65, "absent"}, "by size": {3, bulkyName(0)}} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
				f.publish(xds.Snapshot{})
				s := f.open(xds.Delta)
				for range c.responses {
					s.send(xdstest.Request{TypeURL: rds, Names: []string{c.name}})
				}
				for i := range 2 {
					s.send(xdstest.Request{TypeURL: rds, Nonce: s.received[i].Nonce, Error: "late"})
					f.wantMetric("fairway_xds_nacks_total", "", float64(i))
				}
			})
		})
	}
}

func TestRejectionMessageIsCut(t *testing.T) {
	inBubble(t, xds.Options{}, func(t *testing.T, f *fixture) {
		s := f.openSynced(xds.Delta)
		f.put(route("r", "bad"))
		s.expect("rds r")
		s.nack(rds, strings.Repeat("€", 2000))
		if got := f.wantState(rds, xds.Rejected).Rejection.Message; got != strings.Repeat("€", 4096/3) {
			t.Errorf("kept %d bytes, want the whole characters in 4096", len(got))
		}
	})
}

func TestConnectionCarriesAtMostAHundredStreams(t *testing.T) {
	inBubble(t, xds.Options{}, func(t *testing.T, f *fixture) {
		conn, err := grpc.NewClient("passthrough:///memory", append(f.dial, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
		must(t, err)
		defer conn.Close()
		client := discoveryv3.NewAggregatedDiscoveryServiceClient(conn)
		for range 100 {
			_, err := client.DeltaAggregatedResources(t.Context())
			must(t, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := client.DeltaAggregatedResources(ctx); status.Code(err) != codes.DeadlineExceeded {
			t.Errorf("one more stream: %v, want it to wait for a place", err)
		}
	})
}
