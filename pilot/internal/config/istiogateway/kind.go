// Package istiogateway is Istio's kind Gateway, which says what the gateway pods that it selects listen on.
package istiogateway

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/incr/selector"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/registry"
)

// A Spec is what a Gateway says.
type Spec struct {
	Selector registry.Labels // over the pods of every namespace
	Servers  []Server
}

// A Server is one of a Gateway's. It is named after its port, and has no owner until it is merged.
type Server struct {
	gateway.Server
	Index int // in spec.servers
}

// An Object is a validated Gateway.
type Object = configstore.Object[Spec]

// Kind describes Gateway.
var Kind = &configstore.Kind[Spec]{
	Resource: kinds.Kind{
		Group: configstore.NetworkingGroup, Name: "Gateway", Plural: "gateways", Versions: configstore.NetworkingVersions,
		NewSpec: func() proto.Message { return new(networking.Gateway) },
	},
	Validate: checkSpec,
	Equal:    func(a, b Spec) bool { return maps.Equal(a.Selector, b.Selector) && slices.Equal(a.Servers, b.Servers) },
	Keys: func(o *Object) []configstore.Key {
		return []configstore.Key{nameKey(o.Namespace, o.Name), selectorKey(selector.PathOf(o.Spec.Selector))}
	},
	MeshSelector: func(spec Spec) registry.Labels { return spec.Selector },
	Check:        checkOnPods,
}

func nameKey(namespace, name string) configstore.Key {
	return configstore.Key{Index: "name", Namespace: namespace, Name: name}
}

// emptySelector selects every pod.
const emptySelector selector.Path = ""

func selectorKey(path selector.Path) configstore.Key {
	return configstore.Key{Index: "selector", Name: string(path)}
}

// Named returns a Gateway, or nil.
func Named(c *incr.Ctx, s *configstore.Store, namespace, name string) *Object {
	if found := configstore.ByKey[Spec](c, s, nameKey(namespace, name)); len(found) > 0 {
		return found[0]
	}
	return nil
}
