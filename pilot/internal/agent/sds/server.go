// Package sds serves Envoy its secrets under Istio's names: the workload's own certificate, the
// mesh's roots, and files that a DestinationRule names.
//
// Fairway asks by the delta variant, the only one that can say that a secret does not exist. Told so,
// Envoy stops waiting and fails only the connections that need the secret. Left waiting, it would
// hold back every later change to its clusters. The secret is sent as soon as it is sound.
package sds

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	secretv3 "github.com/envoyproxy/go-control-plane/envoy/service/secret/v3"
	"google.golang.org/grpc"

	"github.com/fairway-mesh/fairway/pilot/internal/agent/identity"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/pemfile"
)

// A Workload has the certificate and roots of [identity.CertManager].
type Workload interface {
	Current() (identity.Material, <-chan struct{})
}

// NewServer returns an SDS server. It hands private keys to any caller, so it
// belongs on a socket that only Envoy's user can open.
func NewServer(workload Workload, log *slog.Logger) *grpc.Server {
	server := grpc.NewServer()
	secretv3.RegisterSecretDiscoveryServiceServer(server, &service{workload: workload, log: log})
	return server
}

type service struct {
	secretv3.UnimplementedSecretDiscoveryServiceServer
	workload Workload
	log      *slog.Logger
}

func (s *service) DeltaSecrets(wire secretv3.SecretDiscoveryService_DeltaSecretsServer) error {
	ctx, cancel := context.WithCancelCause(wire.Context())
	defer cancel(nil)
	requests := make(chan *discoveryv3.DeltaDiscoveryRequest)
	go func() { // ends with the handler, whose return fails its receive
		for {
			request, err := wire.Recv()
			if err != nil {
				cancel(err)
				return
			}
			select {
			case requests <- request:
			case <-ctx.Done():
			}
		}
	}()

	current := stream{log: s.log, wanted: map[string]*subscription{}}
	for {
		material, changed := s.workload.Current()
		if response := current.next(material); response != nil {
			if err := wire.Send(response); err != nil {
				return err
			}
		}
		var poll <-chan time.Time
		if current.readsFiles() {
			poll = time.After(pemfile.PollInterval)
		}
		select {
		case request := <-requests:
			current.handle(request)
		case <-changed:
		case <-poll:
		case <-ctx.Done():
			if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		}
	}
}
