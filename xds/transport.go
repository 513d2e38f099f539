package xds

import (
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
)

// ServerOptions returns the options that a gRPC server must have for [Server.Register].
// Other protobuf services can share that server.
func (s *Server) ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(grpcproto.Name)}),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.MaxConcurrentStreams(maxStreamsPerConnection),

		// Most requests are short ACKs, and long ones bypass the buffer.
		grpc.ReadBufferSize(4 << 10),
		// With windows of no fixed size, gRPC answers every ACK with a ping to measure the link.
		grpc.StaticStreamWindowSize(256 << 10),
		grpc.StaticConnWindowSize(1 << 20),

		// ztunnel and Istio's Envoy bootstrap ping every 30 seconds; grpc-go at most every 10.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{
			Time:             30 * time.Second,
			Timeout:          20 * time.Second,
			MaxConnectionAge: s.options.MaxConnectionAge, // gRPC adds the jitter
			// A discovery stream never ends by itself, so this is for other services' calls.
			MaxConnectionAgeGrace: min(s.options.MaxConnectionAge, 10*time.Second),
		}),
	}
}

// codec handles this package's requests and responses, and leaves the rest to the protobuf codec.
type codec struct{ encoding.CodecV2 }

// An encoded is a message that is ready for the wire.
type encoded struct{ buffers mem.BufferSlice }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if e, ok := v.(*encoded); ok {
		return e.buffers, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if r, ok := v.(*request); ok {
		r.fill(data)
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}
