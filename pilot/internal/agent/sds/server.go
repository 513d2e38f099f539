// Package sds serves Envoy its secrets under Istio's names: the workload's own certificate, the
// mesh's roots, and files that a DestinationRule names.
//
// A secret that cannot be had is withheld rather than refused. Envoy then fails only what uses
// it, or keeps the version it has, and the secret is sent as soon as it is sound.
package sds

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strconv"
	"time"

	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	secretv3 "github.com/envoyproxy/go-control-plane/envoy/service/secret/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/fairway-mesh/fairway/pilot/internal/agent/identity"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/pemfile"
)

const secretType = "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret" //nolint:gosec // a type's name

// A Workload has the certificate and roots of [identity.Keeper].
type Workload interface {
	Current() (identity.Material, <-chan struct{})
}

// NewServer returns a state-of-the-world SDS server. It hands private keys to any caller, so it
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

func (s *service) StreamSecrets(wire secretv3.SecretDiscoveryService_StreamSecretsServer) error {
	ctx, cancel := context.WithCancelCause(wire.Context())
	defer cancel(nil)
	requests := make(chan *discoveryv3.DiscoveryRequest)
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

	current := stream{log: s.log}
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

// A stream remembers what its client was sent, so that nothing is sent twice, even if rejected.
type stream struct {
	log       *slog.Logger
	wanted    map[string]*subscription
	responses int
}

type subscription struct {
	sent    *tlsv3.Secret
	problem string // as last logged
}

func (s *stream) handle(request *discoveryv3.DiscoveryRequest) {
	if detail := request.GetErrorDetail(); detail != nil {
		s.log.Warn("Envoy rejected a secret", "secrets", request.GetResourceNames(), "error", detail.GetMessage())
	}
	wanted := map[string]*subscription{}
	for _, name := range request.GetResourceNames() {
		if wanted[name] = s.wanted[name]; wanted[name] == nil {
			wanted[name] = &subscription{}
		}
	}
	s.wanted = wanted
}

func (s *stream) readsFiles() bool {
	for name := range s.wanted {
		if name != workloadName && name != rootsName {
			return true
		}
	}
	return false
}

// next returns the secrets that have changed, or nil.
func (s *stream) next(material identity.Material) *discoveryv3.DiscoveryResponse {
	var resources []*anypb.Any
	for name, sub := range s.wanted {
		resource, err := sub.refresh(name, material)
		if resource != nil {
			resources = append(resources, resource)
		}
		if err == nil {
			sub.problem = ""
		} else if err.Error() != sub.problem {
			sub.problem = err.Error()
			s.log.Warn("cannot serve a secret", "secret", name, "error", err, "keepingLast", sub.sent != nil)
		}
	}
	if resources == nil {
		return nil
	}
	s.responses++
	serial := strconv.Itoa(s.responses)
	return &discoveryv3.DiscoveryResponse{TypeUrl: secretType, VersionInfo: serial, Nonce: serial, Resources: resources}
}

// refresh returns the secret if there is a sound one that has not been sent.
func (s *subscription) refresh(name string, material identity.Material) (*anypb.Any, error) {
	secret, err := load(name, material)
	if secret == nil || proto.Equal(secret, s.sent) {
		return nil, err
	}
	if err := check(secret); err != nil {
		return nil, err
	}
	s.sent = secret
	return anypb.New(secret)
}
