package xds_test

import (
	"errors"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestFirstRequestMustCarryANode(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.open(variant)
		s.spoken = true
		s.subscribe(cds)
		s.expectEnd(codes.InvalidArgument, "must carry a node")
	})
}

func TestOnlyTheFirstNodeCounts(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		f.publish(routedTo("a"))
		s := f.open(variant)
		s.send(xdstest.Request{TypeURL: lds, Node: &corev3.Node{
			Id: "first", Cluster: "c", Locality: &corev3.Locality{Zone: "z"}, Extensions: []*corev3.Extension{{Name: "e"}},
		}})
		s.send(xdstest.Request{TypeURL: cds, Node: &corev3.Node{Id: "second"}})
		s.expect("lds l", "cds a")
		want := &corev3.Node{Id: "first", Cluster: "c", Locality: &corev3.Locality{Zone: "z"}}
		if got := f.Streams()[0].Stream.Node(); !proto.Equal(got, want) {
			t.Errorf("node = %v, want %v", got, want)
		}
	})
}

func TestRequestMustNameAType(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.open(variant)
		s.subscribe("")
		s.expectEnd(codes.InvalidArgument, "no type_url")
	})
}

func TestProviderRefusesAStream(t *testing.T) {
	for code, refusal := range map[codes.Code]error{
		codes.PermissionDenied: status.Error(codes.PermissionDenied, "no"),
		codes.Unavailable:      errors.New("no"),
	} {
		inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
			f.onAttach = func(*xds.Stream) error { return refusal }
			s := f.open(xds.Delta)
			s.subscribe(cds)
			s.expectEnd(code, "no")
			f.wantMetric("fairway_xds_streams", "", 0)
		})
	}
}

// An early answer would be an empty one, and would take a restarted server's clients off the air.
func TestNothingIsServedBeforeTheFirstSnapshot(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.open(variant)
		s.subscribe(cds)
		time.Sleep(2 * stallTimeout)
		s.expect()
		f.publish(routedTo("a"))
		s.expect("cds a")
	})
}
