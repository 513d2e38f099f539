package xdsproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

// NewRelay returns a server that joins each ADS stream, of either variant, to one of its own on
// upstream. Messages pass undecoded, and either side's end is the other's. It relays no other
// service, so the local client cannot spend the agent's token on anything else.
func NewRelay(upstream grpc.ClientConnInterface, log *slog.Logger) *grpc.Server {
	r := relay{upstream, log}
	ads := grpc.ServiceDesc{ServiceName: discoveryv3.AggregatedDiscoveryService_ServiceDesc.ServiceName}
	for _, method := range discoveryv3.AggregatedDiscoveryService_ServiceDesc.Streams {
		method.Handler = func(_ any, local grpc.ServerStream) error {
			return r.join(local, "/"+ads.ServiceName+"/"+method.StreamName)
		}
		ads.Streams = append(ads.Streams, method)
	}
	// The limit on a request's size is the control plane's to state.
	server := grpc.NewServer(grpc.ForceServerCodecV2(frameCodec{}), grpc.MaxRecvMsgSize(math.MaxInt32))
	server.RegisterService(&ads, nil)
	return server
}

type relay struct {
	upstream grpc.ClientConnInterface
	log      *slog.Logger
}

func (r relay) join(local grpc.ServerStream, method string) error {
	ctx, cancel := context.WithCancel(local.Context())
	defer cancel()
	remote, err := r.upstream.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method, grpc.ForceCodecV2(frameCodec{}))
	if err == nil {
		go func() { // ends with the handler, whose return fails its receive
			_ = pump(remote, local) // a failure on either side also ends the pump below, with the reason
			_ = remote.CloseSend()
		}()
		err = pump(local, remote)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	if status.Code(err) != codes.Canceled {
		r.log.Warn("xDS stream ended", "error", err)
	}
	return err
}

type (
	sender   interface{ SendMsg(any) error }
	receiver interface{ RecvMsg(any) error }
)

// pump holds one message at a time, so back-pressure reaches the sender.
func pump(to sender, from receiver) error {
	for {
		var frame mem.BufferSlice
		if err := from.RecvMsg(&frame); err != nil {
			return err
		}
		if err := to.SendMsg(&frame); err != nil {
			return err
		}
	}
}

// frameCodec hands gRPC's own buffers from one stream to the other. Sending frees them.
type frameCodec struct{}

func (frameCodec) Name() string { return "proto" }

func (frameCodec) Marshal(message any) (mem.BufferSlice, error) {
	frame, ok := message.(*mem.BufferSlice)
	if !ok {
		return nil, fmt.Errorf("cannot relay a %T", message)
	}
	return *frame, nil
}

func (frameCodec) Unmarshal(data mem.BufferSlice, message any) error {
	frame, ok := message.(*mem.BufferSlice)
	if !ok {
		return fmt.Errorf("cannot relay a %T", message)
	}
	data.Ref()
	*frame = data
	return nil
}
