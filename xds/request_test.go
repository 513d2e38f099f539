package xds

import (
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

func FuzzRequest(f *testing.F) {
	node := &corev3.Node{Id: "id", Cluster: "c", Extensions: []*corev3.Extension{{Name: "e"}}}
	nack := status.New(codes.Internal, "no").Proto()
	for _, seed := range []proto.Message{
		&discoveryv3.DeltaDiscoveryRequest{Node: node, TypeUrl: ClusterType, InitialResourceVersions: map[string]string{"a": "1"}},
		&discoveryv3.DeltaDiscoveryRequest{
			TypeUrl: EndpointType, ResourceNamesSubscribe: []string{"a", "*"}, ResourceNamesUnsubscribe: []string{"b"},
			ResponseNonce: "n", ErrorDetail: nack,
		},
		&discoveryv3.DiscoveryRequest{Node: node, TypeUrl: RouteType, VersionInfo: "v", ResourceNames: []string{"a"}, ResponseNonce: "n", ErrorDetail: nack},
	} {
		raw, err := proto.Marshal(seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(raw)
		f.Add(raw[:len(raw)-1])
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		for _, variant := range []Variant{Delta, StateOfTheWorld} {
			r := &request{variant: variant, raw: raw}
			if r.parse() != nil {
				continue
			}
			_, _ = r.decodeNode()
			s := session{variant: variant, options: &Options{}}
			for range 2 { // as a first request and as a later one
				if _, err := s.receive(r, time.Now()); err != nil {
					t.Fatal(err)
				}
				s.plan(time.Now())
			}
			if want, valid := generatedReading(variant, raw); valid && !reflect.DeepEqual(readingOf(r), want) {
				t.Errorf("%s: read %+v, and the generated code %+v", variant, readingOf(r), want)
			}
		}
	})
}

type reading struct {
	typeURL, nonce      string
	nack                bool
	names, unsubscribed []string
	versions            map[string]string
}

func readingOf(r *request) reading {
	got := reading{typeURL: r.typeURL, nonce: r.nonce, nack: r.nack, names: slices.Collect(r.names())}
	if r.variant == Delta {
		got.unsubscribed = slices.Collect(r.unsubscribed())
	}
	if r.versionCount > 0 {
		got.versions = maps.Collect(r.versions())
	}
	return got
}

func generatedReading(variant Variant, raw []byte) (want reading, valid bool) {
	if variant == Delta {
		var r discoveryv3.DeltaDiscoveryRequest
		err := proto.Unmarshal(raw, &r)
		return reading{
			typeURL: r.TypeUrl, nonce: r.ResponseNonce, nack: r.ErrorDetail != nil,
			names: r.ResourceNamesSubscribe, unsubscribed: r.ResourceNamesUnsubscribe, versions: r.InitialResourceVersions,
		}, err == nil
	}
	var r discoveryv3.DiscoveryRequest
	err := proto.Unmarshal(raw, &r)
	return reading{typeURL: r.TypeUrl, nonce: r.ResponseNonce, nack: r.ErrorDetail != nil, names: r.ResourceNames}, err == nil
}
