package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/xds"
)

// A ProxyConfig is what one stream has been sent.
type ProxyConfig struct {
	Proxy     string     `json:"proxy"`
	Kind      proxy.Kind `json:"kind"`
	Resources []Resource `json:"resources"`

	// Only for a lazy sidecar.
	Loaded  *Loaded        `json:"loaded,omitempty"`
	Sidecar *SidecarObject `json:"sidecar,omitempty"`
}

// A Resource is one xDS resource.
type Resource struct {
	Type    string          `json:"type"`
	Name    string          `json:"name"`
	Version string          `json:"version"`
	Body    json.RawMessage `json:"body"`
	// NotLoaded marks one that a lazy sidecar's agent holds, and its Envoy has not needed.
	NotLoaded bool `json:"notLoaded,omitempty"`
}

// Config implements [Inspector].
func (l Local) Config(_ context.Context, name string) ([]ProxyConfig, error) {
	configs := []ProxyConfig{}
	for node, stream := range l.streams {
		if name != node.Name && name != proxyName(node) && name != stream.Node.GetId() {
			continue
		}
		config := ProxyConfig{Proxy: proxyName(node), Kind: node.Kind, Resources: []Resource{}}
		sent, inEnvoy := stream.Sent, stream.Sent
		if loaded, names := loadedBy(stream); loaded != nil {
			sent, inEnvoy = lazy.Whole(sent), lazy.Share(sent, names)
			config.Loaded, config.Sidecar = loaded, l.sidecarFor(node, names)
		}
		for typeURL, set := range sent.All() {
			for _, r := range set.All() {
				body, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(&anypb.Any{TypeUrl: typeURL, Value: r.Bytes()})
				if err != nil {
					return nil, fmt.Errorf("decoding %s: %w", r.Name(), err)
				}
				_, loaded := inEnvoy.Get(typeURL).Get(r.Name())
				config.Resources = append(config.Resources, Resource{shortType(typeURL), r.Name(), r.Version(), body, !loaded})
			}
		}
		slices.SortFunc(config.Resources, func(a, b Resource) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name)) })
		configs = append(configs, config)
	}
	return configs, nil
}

// Served returns the listeners, routes, clusters and endpoints, and apart from them all other resources.
func (c ProxyConfig) Served() (config served.Config, others []Resource) {
	for _, r := range c.Resources {
		if resource := r.encoded(); resource == nil {
			others = append(others, r)
		} else {
			config.Snapshot = config.With(resource.TypeURL(), config.Get(resource.TypeURL()).With(resource))
		}
	}
	return config, others
}

// encoded returns nil for a resource of another type, or with an extension that only a later release knows.
func (r Resource) encoded() *xds.Resource {
	var body anypb.Any
	err := protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(r.Body, &body)
	if err != nil || !slices.Contains([]string{xds.ListenerType, xds.RouteType, xds.ClusterType, xds.EndpointType}, body.GetTypeUrl()) {
		return nil
	}
	message, err := body.UnmarshalNew()
	if err != nil {
		return nil
	}
	resource, _ := xds.Encode(r.Name, message) // it has just been decoded
	return resource
}
