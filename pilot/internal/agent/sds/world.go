package sds

import (
	"maps"
	"slices"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	secretv3 "github.com/envoyproxy/go-control-plane/envoy/service/secret/v3"
)

// StreamSecrets serves the state-of-the-world variant, by which the config of an istiod asks.
func (s *service) StreamSecrets(wire secretv3.SecretDiscoveryService_StreamSecretsServer) error {
	return s.DeltaSecrets(&asDelta{SecretDiscoveryService_StreamSecretsServer: wire})
}

// asDelta presents a state-of-the-world stream as a delta one. A secret that does not exist goes unanswered.
type asDelta struct {
	secretv3.SecretDiscoveryService_StreamSecretsServer
	names map[string]bool // of the last request
}

func (a *asDelta) Recv() (*discoveryv3.DeltaDiscoveryRequest, error) {
	request, err := a.SecretDiscoveryService_StreamSecretsServer.Recv()
	if err != nil {
		return nil, err
	}
	delta, names := &discoveryv3.DeltaDiscoveryRequest{ErrorDetail: request.GetErrorDetail()}, map[string]bool{}
	for _, name := range request.GetResourceNames() {
		if !a.names[name] {
			delta.ResourceNamesSubscribe = append(delta.ResourceNamesSubscribe, name)
		}
		names[name] = true
	}
	delta.ResourceNamesUnsubscribe = slices.DeleteFunc(slices.Collect(maps.Keys(a.names)), func(name string) bool { return names[name] })
	a.names = names
	return delta, nil
}

func (a *asDelta) Send(delta *discoveryv3.DeltaDiscoveryResponse) error {
	if len(delta.GetResources()) == 0 {
		return nil
	}
	response := &discoveryv3.DiscoveryResponse{TypeUrl: secretType, Nonce: delta.GetNonce(), VersionInfo: delta.GetNonce()}
	for _, resource := range delta.GetResources() {
		response.Resources = append(response.Resources, resource.GetResource())
	}
	return a.SecretDiscoveryService_StreamSecretsServer.Send(response)
}
