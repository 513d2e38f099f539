package echo

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// GRPCMethod is the path of the gRPC backend's one method.
const GRPCMethod = "/fairway.test.Echo/Echo"

// RegisterGRPC adds the gRPC backend to a server, such as an xDS-enabled one.
func RegisterGRPC(server grpc.ServiceRegistrar, name string) {
	answer := func(ctx context.Context, _ any) (any, error) { return describeRPC(ctx, name) }
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "fairway.test.Echo",
		Methods: []grpc.MethodDesc{{
			MethodName: "Echo",
			Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
				request := new(emptypb.Empty)
				if err := decode(request); err != nil {
					return nil, err
				}
				if intercept == nil {
					return answer(ctx, request)
				}
				return intercept(ctx, request, &grpc.UnaryServerInfo{FullMethod: GRPCMethod}, answer)
			},
		}},
	}, nil)
}

func describeRPC(ctx context.Context, name string) (*wrapperspb.BytesValue, error) {
	reply := Reply{Name: name, Protocol: "grpc", Path: GRPCMethod, Header: http.Header{}}
	incoming, _ := metadata.FromIncomingContext(ctx)
	for key, values := range incoming {
		reply.Header[http.CanonicalHeaderKey(key)] = values
	}
	reply.Host = reply.Header.Get(":authority")
	if caller, ok := peer.FromContext(ctx); ok {
		reply.Local, reply.Remote = caller.LocalAddr.String(), caller.Addr.String()
	}
	encoded, err := json.Marshal(reply)
	return wrapperspb.Bytes(encoded), err
}

func serveGRPC(ctx context.Context, listener net.Listener, name string) error {
	server := grpc.NewServer()
	RegisterGRPC(server, name)
	healthpb.RegisterHealthServer(server, health.NewServer())
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	defer time.AfterFunc(drainLimit, server.Stop).Stop()
	server.GracefulStop()
	return nil
}

// CallGRPC calls the gRPC backend over a connection.
func CallGRPC(conn grpc.ClientConnInterface) Call {
	return func(ctx context.Context) (Reply, error) {
		var encoded wrapperspb.BytesValue
		var reply Reply
		if err := conn.Invoke(ctx, GRPCMethod, new(emptypb.Empty), &encoded); err != nil {
			return reply, err
		}
		err := json.Unmarshal(encoded.GetValue(), &reply)
		return reply, err
	}
}
