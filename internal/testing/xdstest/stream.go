// Package xdstest has ADS clients for tests and benchmarks, in both variants of the protocol.
//
// A [Stream] sends exactly what it is told to. A [Client] behaves like a proxy: it follows clusters
// to endpoints and listeners to routes, replies, reconnects, and remembers what it holds. Both use
// the generated protobuf code, so they check the server's own encoding.
package xdstest

import (
	"context"
	"math"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/xds"
)

// A Request is a discovery request of either variant.
type Request struct {
	TypeURL string
	Node    *corev3.Node
	// Names are added to the subscription (delta), or are all of it (state of the world).
	Names       []string
	Unsubscribe []string          // delta only
	Versions    map[string]string // delta only: what the client holds already
	Version     string            // state of the world only
	Nonce       string
	Error       string // makes the request a NACK
}

// A Response is a discovery response of either variant.
type Response struct {
	TypeURL, Nonce string
	Version        string // state of the world only
	Resources      []Resource
	Removed        []string // delta only
	Size           int      // encoded
}

// Names returns the names of the resources, in the order in which they came.
func (r Response) Names() []string {
	var names []string
	for _, resource := range r.Resources {
		names = append(names, resource.Name)
	}
	return names
}

// A Stream is one ADS call on a connection of its own. One goroutine may send while another receives.
type Stream struct {
	conn    *grpc.ClientConn
	call    grpc.ClientStream
	variant xds.Variant
}

// Open starts a call, in plaintext unless the options say otherwise. The caller must Close it.
func Open(ctx context.Context, address string, variant xds.Variant, options ...grpc.DialOption) (*Stream, error) {
	conn, err := grpc.NewClient("passthrough:///"+address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	s, service := &Stream{conn: conn, variant: variant}, discoveryv3.NewAggregatedDiscoveryServiceClient(conn)
	if variant == xds.Delta {
		s.call, err = service.DeltaAggregatedResources(ctx)
	} else {
		s.call, err = service.StreamAggregatedResources(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close drops the connection.
func (s *Stream) Close() { _ = s.conn.Close() }

// Send fails with io.EOF if the server has ended the call. Recv then gives the reason.
func (s *Stream) Send(r Request) error {
	detail := status.New(codes.InvalidArgument, r.Error).Proto()
	if r.Error == "" {
		detail = nil
	}
	if s.variant == xds.Delta {
		return s.call.SendMsg(&discoveryv3.DeltaDiscoveryRequest{
			Node: r.Node, TypeUrl: r.TypeURL, ResponseNonce: r.Nonce, ErrorDetail: detail,
			ResourceNamesSubscribe: r.Names, ResourceNamesUnsubscribe: r.Unsubscribe, InitialResourceVersions: r.Versions,
		})
	}
	return s.call.SendMsg(&discoveryv3.DiscoveryRequest{
		Node: r.Node, TypeUrl: r.TypeURL, ResponseNonce: r.Nonce, ErrorDetail: detail,
		ResourceNames: r.Names, VersionInfo: r.Version,
	})
}

// Recv waits for the next response.
func (s *Stream) Recv() (Response, error) {
	if s.variant == xds.Delta {
		return s.recvDelta()
	}
	var wire discoveryv3.DiscoveryResponse
	if err := s.call.RecvMsg(&wire); err != nil {
		return Response{}, err
	}
	r := Response{TypeURL: wire.TypeUrl, Nonce: wire.Nonce, Version: wire.VersionInfo, Size: proto.Size(&wire)}
	for _, packed := range wire.Resources {
		r.Resources = append(r.Resources, newResource(nameIn(packed), "", packed))
	}
	return r, nil
}

func (s *Stream) recvDelta() (Response, error) {
	var wire discoveryv3.DeltaDiscoveryResponse
	if err := s.call.RecvMsg(&wire); err != nil {
		return Response{}, err
	}
	r := Response{TypeURL: wire.TypeUrl, Nonce: wire.Nonce, Removed: wire.RemovedResources, Size: proto.Size(&wire)}
	for _, entry := range wire.Resources {
		r.Resources = append(r.Resources, newResource(entry.Name, entry.Version, entry.Resource))
	}
	return r, nil
}
