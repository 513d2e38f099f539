package sds

import (
	"crypto/rand"
	"log/slog"

	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/fairway-mesh/fairway/pilot/internal/agent/identity"
)

const secretType = "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret"

// A stream remembers what its client was sent, so that nothing is sent twice, even if rejected.
type stream struct {
	log    *slog.Logger
	wanted map[string]*subscription
}

type subscription struct {
	sent     *tlsv3.Secret
	answered bool   // with the secret, or with its absence
	problem  string // as last logged
}

func (s *stream) handle(request *discoveryv3.DeltaDiscoveryRequest) {
	if detail := request.GetErrorDetail(); detail != nil {
		s.log.Warn("Envoy rejected a secret", "error", detail.GetMessage())
	}
	for _, name := range request.GetResourceNamesUnsubscribe() {
		delete(s.wanted, name)
	}
	for _, name := range request.GetResourceNamesSubscribe() {
		s.wanted[name] = &subscription{}
	}
}

func (s *stream) readsFiles() bool {
	for name := range s.wanted {
		if name != workloadName && name != rootsName {
			return true
		}
	}
	return false
}

// next returns what the client has yet to hear, or nil. A secret that breaks later is not taken back.
func (s *stream) next(material identity.Material) *discoveryv3.DeltaDiscoveryResponse {
	// A version derived from the content would show a hash of a private key on Envoy's admin pages.
	response := &discoveryv3.DeltaDiscoveryResponse{TypeUrl: secretType, Nonce: rand.Text()}
	for name, sub := range s.wanted {
		secret, err := sub.refresh(name, material)
		switch {
		case secret != nil:
			response.Resources = append(response.Resources, &discoveryv3.Resource{Name: name, Version: response.Nonce, Resource: secret})
			sub.answered = true
		case err != nil && !sub.answered:
			response.RemovedResources = append(response.RemovedResources, name)
			sub.answered = true
		}
		if err == nil {
			sub.problem = ""
		} else if err.Error() != sub.problem {
			sub.problem = err.Error()
			s.log.Warn("cannot serve a secret", "secret", name, "error", err, "keepingLast", sub.sent != nil)
		}
	}
	if response.Resources == nil && response.RemovedResources == nil {
		return nil
	}
	return response
}

// refresh returns the secret if there is a sound one that has not been sent.
func (s *subscription) refresh(name string, material identity.Material) (*anypb.Any, error) {
	secret, err := load(name, material)
	if secret == nil || proto.Equal(secret, s.sent) {
		return nil, err
	}
	if err := checkPair(secret); err != nil {
		return nil, err
	}
	s.sent = secret
	return anypb.New(secret)
}
